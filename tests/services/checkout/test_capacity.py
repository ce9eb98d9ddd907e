from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import pytest

from app.demo import simulation
from app.domain import intervals
from app.domain.policy import Policy
from tests.support.orders import at, past, risky


def order_on(day, hour, *, minutes=45, **changes):
    end = hour * 60 + minutes
    times = {
        "ordered_at": f"{day}T{hour:02}:00",
        "promised_at": f"{day}T{end // 60:02}:{end % 60:02}",
    }
    return risky(**times, **changes)


def held_back(api, orders):
    return [
        r["held_back"]
        for r in api.post("/predict/batch", json={"orders": orders}).json()["results"]
    ]


def test_the_cap_holds_across_replicas_workers_and_restarts(new_business, model_folder):
    business = new_business().adopt(model_folder)

    def alerts_from(server):
        client = server.client(business.admin_key)
        orders = [order_on("2026-06-01", 23) for _ in range(15)]
        return sum(client.post("/predict", json=order).json()["alert"] for order in orders)

    with business.serve("--workers", "2") as one, business.serve() as other:
        one.ops.patch("/policy", json={"daily_capacity": 17})
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(alerts_from, [one, other] * 3)) == 17
        assert "latecall_decisions_total 45.0" in one.ops.get("/metrics").text
    with business.serve() as restarted:
        orders = [order_on("2026-06-01", 23), order_on("2026-06-02", 23)]
        assert held_back(restarted.ops, orders) == ["capacity", None]
        assert len(restarted.ops.get("/alerts").json()["items"]) == 18


def test_calls_are_kept_for_the_better_orders_that_last_week_brought_later(api):
    def a_day(day):
        lesser = [order_on(day, 9, minutes=85, distance_km=8, rain_mm=0) for _ in range(5)]
        return lesser + [order_on(day, 18) for _ in range(5)]

    week = [order for n in range(8) for order in a_day(date(2026, 4, 1) + timedelta(days=n))]
    assert held_back(api, week) == [None] * 80
    assert len(api.get("/alerts?limit=100").json()["items"]) == 80
    api.patch("/policy", json={"daily_capacity": 5})
    assert held_back(api, a_day("2026-04-09")) == ["capacity"] * 5 + [None] * 5


def test_with_no_past_week_the_morning_does_not_take_every_call(api):
    api.patch("/policy", json={"daily_capacity": 10})
    morning = [order_on("2026-02-01", 7, minutes=85, distance_km=8, rain_mm=0) for _ in range(10)]
    evening = [order_on("2026-02-01", 21) for _ in range(12)]
    assert held_back(api, morning + evening) == ["capacity"] * 10 + [None] * 10 + ["capacity"] * 2


def test_the_control_group_measures_what_alerts_change(api):
    api.patch("/policy", json={"control_share": 0.3})
    orders = [past(risky(), 5) for _ in range(400)]
    groups = held_back(api, orders)
    assert 70 < groups.count("control") < 170
    alerted = [order["order_id"] for order, group in zip(orders, groups, strict=True) if not group]
    rescued = [{"order_id": order_id, "delivered_at": at(-280)} for order_id in alerted[::2]]
    api.post("/outcomes", json={"outcomes": rescued, "complete_through": at(0)})

    report = api.get("/report").json()
    control = report["control"]
    assert (report["held_back"]["capacity"], report["held_back"]["control"]) == (
        0,
        control["orders"],
    )
    assert (report["precision"], control["precision"]) == pytest.approx((0.5, 1), abs=0.01)
    assert 0.4 < control["effect_interval"][0] < 0.5 < control["effect_interval"][1] < 0.6


def test_the_interval_of_the_effect_covers_a_known_one_95_times_in_100():
    orders = simulation.simulate(date(2026, 1, 1), 400)
    late = (orders["delivered_at"] > orders["promised_at"]).to_numpy()
    late_if_alerted = (orders["rescued_at"] > orders["promised_at"]).to_numpy()
    would_alert = np.flatnonzero(orders["distance_km"] > 7)
    truth = late[would_alert].mean() - late_if_alerted[would_alert].mean()
    order_ids, policy, covered = orders["order_id"].to_numpy(), Policy(control_share=0.2), []
    for seed in range(400):
        run = np.random.default_rng(seed).choice(would_alert, 600, replace=False)
        alone = np.array([policy.in_control_group(name, b"%d" % seed) for name in order_ids[run]])
        low, high = intervals.of_difference(
            (late[run[alone]].sum(), alone.sum()),
            (late_if_alerted[run[~alone]].sum(), (~alone).sum()),
        )
        covered.append(low <= truth <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
