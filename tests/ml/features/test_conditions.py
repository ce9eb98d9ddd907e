from datetime import date

import numpy as np
import polars as pl
import pytest

from app.demo.simulation import TIMEZONE, as_history, simulate
from app.domain.costs import Confusion, Costs
from app.domain.times import DAY, HOUR, MINUTE, day_start
from app.ml.features import rows as feature_rows
from app.ml.features.snapshot import Snapshot

COSTS = Costs()
START = day_start(date(2026, 3, 31), TIMEZONE)
NOON = START + 12 * HOUR
PLACED, DELIVERED = pl.col("ordered_at"), pl.col("delivered_at")


@pytest.fixture(scope="module")
def history():
    return as_history(simulate(date(2026, 3, 1), 44))


@pytest.fixture(scope="module")
def orders(history):
    return history.frame.with_columns(late=history.is_late()).filter(PLACED >= START)


def served(scorer, orders, snapshots):
    return scorer.score(orders.to_dict(as_series=False), snapshots)[0]


def outcome(orders, scores):
    """The number of alerts, and the cost."""
    alerts = scores >= COSTS.cost_optimal_threshold
    cells = Confusion.of(y_true=orders["late"].to_numpy(), y_pred=alerts)
    return alerts.sum(), COSTS.cost(tp=cells.tp, fp=cells.fp, fn=cells.fn)


def test_an_order_uses_the_last_step_before_it_and_before_the_watermark(scorer):
    plan = scorer.plan
    assert plan.step == 5 * MINUTE
    assert plan.as_of(NOON + 7 * MINUTE, NOON + DAY) == NOON + 5 * MINUTE
    assert plan.as_of(NOON + 7 * MINUTE, NOON + MINUTE) == NOON
    assert plan.as_of(NOON + DAY, NOON) is None
    assert plan.as_of(NOON, None) is None


def test_a_snapshot_needs_only_its_lookback_and_the_outcomes_known_by_then(history, scorer):
    moments = list(range(START, START + 2 * DAY, 85 * MINUTE))
    together = scorer.snapshots(history.frame, moments)
    for moment, expected in zip(moments, together, strict=True):
        known = history.known_at(moment).frame.filter(moment - scorer.plan.lookback <= PLACED)
        [alone] = scorer.snapshots(known.reverse(), [moment])
        assert expected.known
        assert alone.to_bytes() == expected.to_bytes()


def test_scoring_in_bulk_equals_serving_from_stored_snapshots(history, scorer, orders, monkeypatch):
    monkeypatch.setattr(feature_rows, "_STRETCH", 100)
    orders = orders[:3000].sample(fraction=1, shuffle=True, seed=0)
    watermark = NOON + 5 * DAY
    moments = [scorer.plan.as_of(at, watermark) for at in orders["ordered_at"]]
    wanted = sorted(set(moments) - {None})
    stored = (each.to_bytes() for each in scorer.snapshots(history.frame, wanted))
    by_moment = dict(zip(wanted, map(Snapshot.from_bytes, stored), strict=True))

    expected = served(scorer, orders, [by_moment.get(moment) for moment in moments])
    assert None in moments
    assert scorer.score_frame(orders, history.frame, watermark) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("hub", ["thủ đức", "opened after training"])
def test_a_hub_that_stops_delivering_raises_the_risk_of_its_own_orders(
    history, scorer, orders, hub
):
    past = history.frame.with_columns(pl.col("hub").replace("thủ đức", hub))
    stuck = (pl.col("hub") == hub) & (DELIVERED > NOON - 2 * HOUR)
    backlog = past.with_columns(pl.when(~stuck).then(DELIVERED))
    order = orders.filter(PLACED > NOON)[[0, 0]].with_columns(hub=pl.Series([hub, "nhà bè"]))
    before, after = (
        served(scorer, order, scorer.snapshots(p, [NOON]) * 2) for p in (past, backlog)
    )
    own, other = after - before
    assert own > 0.2
    assert abs(other) < own / 2


def test_cancelled_orders_are_not_overdue(history, scorer, orders):
    gone = (pl.col("hub") == "thủ đức") & (PLACED > NOON - 3 * HOUR)
    lost = history.frame.with_columns(pl.when(~gone).then(DELIVERED))
    cancelled = lost.with_columns(cancelled_at=pl.when(gone).then(PLACED + MINUTE))
    order = orders.filter(PLACED > NOON, hub="thủ đức")[:1]
    pasts = (lost, cancelled, history.frame.filter(~gone))
    if_lost, if_cancelled, if_never_placed = (
        served(scorer, order, scorer.snapshots(past, [NOON]))[0] for past in pasts
    )
    assert if_cancelled == if_never_placed < if_lost


def test_live_conditions_pay(history, scorer, orders):
    live = scorer.score_frame(orders, history.frame, history.watermark)
    blind = served(scorer, orders, [None] * orders.height)
    assert outcome(orders, live)[1] < 0.85 * outcome(orders, blind)[1]


@pytest.mark.parametrize("fault", ["no watermark", "stale", "silent", "never", "no past", "thin"])
def test_without_outcomes_alerts_and_cost_stay_level_with_no_conditions(
    history, scorer, orders, fault
):
    stopped = history.frame.with_columns(pl.when(DELIVERED <= NOON).then(DELIVERED))
    never = history.frame.with_columns(delivered_at=pl.lit(None, pl.Int64))
    past, watermark = {
        "no watermark": (never, None),
        "stale": (stopped, NOON),
        "silent": (stopped, history.watermark),
        "never": (never, history.watermark),
        "no past": (history.frame.clear(), history.watermark),
        "thin": (history.frame.gather_every(50), history.watermark),
    }[fault]
    orders = orders.filter(PLACED >= NOON)
    alerts, cost = outcome(orders, scorer.score_frame(orders, past, watermark))
    blind_alerts, blind_cost = outcome(orders, served(scorer, orders, [None] * orders.height))
    assert alerts <= 1.05 * blind_alerts
    assert cost <= 1.02 * blind_cost


def test_a_snapshot_of_nothing_says_that_conditions_are_unknown(history, scorer, orders):
    [empty] = scorer.snapshots(history.frame.clear(), [NOON])
    restored = Snapshot.from_bytes(empty.to_bytes())
    assert np.array_equal(
        served(scorer, orders[:1], [restored]), served(scorer, orders[:1], [None])
    )
