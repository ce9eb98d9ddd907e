from app.ml.features import encoding


def test_categories_share_one_limit_and_forgetting_changes_no_digest(monkeypatch):
    monkeypatch.setattr(encoding, "_MOST_REMEMBERED", 10)
    family, values = [], [f"code {number}" for number in range(25)]
    for digests in [encoding._Digests([None, 2], family) for _ in range(3)]:
        expected = [[encoding.digest(value), encoding.digest("co")] for value in values]
        assert digests.of(values).tolist() == expected
        assert sum(map(len, family)) <= 10
