"""What each release left on disk still opens, and means what it meant."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from tests.support.installations import Business

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def expected(release):
    return json.loads((release / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    return Business(shutil.copytree(release, folder, dirs_exist_ok=True))


@pytest.fixture(scope="module")
def api(upgraded, expected):
    with upgraded.serve() as server:
        yield server.client(expected["key"])


def without_additions(answer, old):
    """A later release may add fields to an answer."""
    if isinstance(answer, dict) and isinstance(old, dict):
        return {name: without_additions(answer[name], old[name]) for name in old if name in answer}
    if isinstance(answer, list) and isinstance(old, list) and len(answer) == len(old):
        return [without_additions(*pair) for pair in zip(answer, old, strict=True)]
    return answer


def test_the_policy_orders_alerts_and_webhooks_come_back(api, expected):
    answers = {path: api.get(path).json() for path in expected["answers"]}
    assert without_additions(answers, expected["answers"]) == expected["answers"]


def test_phone_numbers_still_find_their_alerts_and_orders(api, expected):
    alert = expected["answers"]["/alerts/open"]
    phone = alert["contact"]["phone"]
    listed = api.get("/alerts", params={"phone": phone}).json()["items"]
    found = api.post("/orders/search", json={"query": phone}).json()["items"]
    assert [each["order_id"] for each in (*listed, *found)] == [alert["order_id"]] * 2


def test_a_retry_gets_the_decision_that_the_release_gave(api, expected):
    for decision in expected["decisions"]:
        answer = api.post("/predict", json=decision["order"]).json()
        assert without_additions(answer, decision["answer"]) == decision["answer"]


def test_the_watermark_comes_back(api, expected):
    answer = api.post("/outcomes", json={"outcomes": [], "complete_through": None})
    assert answer.json()["complete_through"] == expected["watermark"]


def test_the_model_decides_new_orders(api, expected):
    order = expected["decisions"][0]["order"] | {"order_id": "after-the-upgrade"}
    answer = api.post("/predict?dry_run=true", json=order).json()
    assert (answer["model_version"], answer["alert"]) == (expected["model_version"], True)


def test_the_model_gives_the_same_probabilities_under_these_libraries(upgraded, expected):
    upgraded.run("score", "orders.parquet", "--out", "scored.parquet")
    scores = pl.read_parquet(upgraded.folder / "scored.parquet")["late_probability"]
    assert scores.to_list() == pytest.approx(expected["scores"], abs=1e-6)
