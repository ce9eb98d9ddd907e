import pytest

from tests.support.orders import risky


def test_the_threshold_follows_the_costs_until_it_is_set(api):
    policy = api.patch("/policy", json={"cost_fp": 10, "cost_fn": 50, "cost_tp": 20}).json()
    assert (policy["threshold"], policy["effective_threshold"], policy["warnings"]) == (
        None,
        0.25,
        [],
    )
    policy = api.patch("/policy", json={"threshold": 0.5}).json()
    assert (policy["cost_optimal_threshold"], policy["effective_threshold"]) == (0.25, 0.5)
    assert "0.2500" in policy["warnings"][0]
    answer = api.post("/predict", json=risky()).json()
    assert (answer["threshold"], answer["policy_version"]) == (0.5, policy["version"])
    assert api.patch("/policy", json={"threshold": None}).json()["effective_threshold"] == 0.25


def test_the_history_says_who_changed_what(api):
    for _ in range(2):
        api.patch("/policy", json={"daily_capacity": 40, "currency": "VND"})
    latest, first = api.get("/policy/history").json()["items"]
    assert (latest["version"], latest["changed_by"], first["changes"]) == (2, "admin", {})
    assert latest["changes"] == {"daily_capacity": {"old": None, "new": 40}}


@pytest.mark.parametrize(
    "change",
    [
        {"cost_fn": 0},
        {"cost_fp": -1},
        {"cost_fp": None},
        {"threshold": 1.5},
        {"threshold": True},
        {"timezone": "Saigon"},
        {"daily_capacity": 2.5},
        {"treshold": 0.2},
    ],
)
def test_a_bad_change_is_refused_whole(api, change):
    before = api.get("/policy").json()
    answer = api.patch("/policy", json={"max_attempts": 9} | change)
    assert answer.status_code == 422
    assert answer.json()["errors"][0]["loc"] == list(change)
    assert api.get("/policy").json() == before
