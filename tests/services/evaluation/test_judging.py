"""Prices, limits and intervals, on batches that are small enough to work out by hand."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain import pacing, times
from app.domain.costs import with_own_prices
from app.domain.decisions import decide
from app.domain.hours import WEEKDAYS
from app.domain.orders import Order
from app.domain.policy import Policy
from app.domain.times import DAY, HOUR, MINUTE
from app.services.evaluation import limits
from app.services.evaluation.judging import Batch, Judging, judge
from app.services.evaluation.schemas import EvaluationOptions

MONDAY = times.parse_time("2027-03-01T10:00", Policy().timezone)
# Monday has four late orders, and Tuesday only two that arrive on time.
TWO_DAYS = {
    "y_true": [True] * 4 + [False] * 2,
    "y_score": [0.9, 0.8, 0.7, 0.6, 0.3, 0.01],
    "ordered_at": [MONDAY] * 4 + [MONDAY + DAY] * 2,
}


def judged(columns, policy=None, **options):
    return judge(Policy(**policy or {}), Batch(pl.DataFrame(columns)), EvaluationOptions(**options))


def test_a_cap_is_applied_to_each_day_and_not_to_their_average():
    result = judged(TWO_DAYS, max_alerts_per_day=2)
    assert (result.max_alerts, result.daily_capacity) == (4, 2)
    assert (result.optimum.threshold, result.optimum.confusion.fn) == (0.8, 2)
    assert (result.alerts, result.cost) == (3, 2 * 50_000 + 8000)


def test_a_cap_can_differ_by_weekday():
    caps = dict.fromkeys(WEEKDAYS, 9) | {"mon": 3, "tue": 0}
    result = judged(TWO_DAYS, {"daily_capacity": caps})
    assert (result.max_alerts, result.alerts, result.cost) == (3, 3, 50_000)


def test_an_alert_after_closing_time_uses_the_next_days_calls():
    hours = dict.fromkeys(WEEKDAYS, "08:00-18:00")
    late_in_the_day = TWO_DAYS | {"ordered_at": [MONDAY] * 2 + [MONDAY + 9 * HOUR] * 4}
    assert judged(late_in_the_day, {"daily_capacity": 2}).confusion.tp == 2
    assert judged(late_in_the_day, {"daily_capacity": 2, "calling_hours": hours}).confusion.tp == 4


def test_a_pending_order_uses_up_a_call_too():
    result = judged(TWO_DAYS | {"y_true": [None, *TWO_DAYS["y_true"][1:]]}, max_alerts_per_day=2)
    assert (result.confusion.tp, result.confusion.fn) == (1, 2)


def test_saving_is_against_the_best_that_fits_with_no_model():
    orders = {"y_true": [True] * 4 + [False] * 6, "y_score": [0.9] * 2 + [0.1] * 8}
    assert judged(orders).saving == pytest.approx(1 - 100_000 / 48_000)
    capped = judged(orders, max_alerts=2)
    # Two calls at random reach 0.8 late orders, and 1.2 others.
    assert capped.cost_with_no_model == pytest.approx(3.2 * 50_000 + 1.2 * 8000)
    assert capped.saving == pytest.approx(1 - 100_000 / 169_600)
    assert judged(orders, max_alerts=0).cost_with_no_model == 200_000


def test_a_cap_that_cannot_be_applied_by_day_says_so():
    undated = {name: TWO_DAYS[name] for name in ("y_true", "y_score")}
    assert "not applied" in judged(undated, {"daily_capacity": 2}).warnings[0]
    assert "Busy days would exceed it" in judged(undated, {"daily_capacity": 2}, days=2).warnings[0]
    decided = judged(TWO_DAYS | {"y_pred": [True] * 6}, {"daily_capacity": 2})
    assert (decided.alerts, decided.warnings[-1][-3:]) == (6, " 1.")


def test_own_prices_give_an_order_its_threshold_its_cost_and_its_place_in_the_day():
    orders = {
        "y_true": [True, True, False],
        "y_score": [0.05, 0.5, 0.5],
        "cost_fn": [5e6, None, None],
        "cost_fp": [None, None, 60_000.0],
        "ordered_at": [MONDAY] * 3,
    }
    assert (judged(orders).alerts, judged(orders).cost, judged(orders).threshold) == (2, 0, None)
    assert judged(orders, {"threshold": 0.3}).cost == 5_060_000
    assert judged(orders, max_alerts_per_day=1).cost == 50_000


def test_intervals_allow_for_lateness_that_comes_in_spells():
    random, covered = np.random.default_rng(0), []
    for _ in range(150):
        # Spells of three days, in which 5% or 35% of the orders are late.
        rate = np.repeat(random.choice([0.05, 0.35], 21), 3)[1:61].repeat(40)
        orders = {"y_true": random.random(2400) < rate, "y_pred": random.random(2400) < 0.5}
        dated = orders | {"ordered_at": MONDAY + np.arange(60).repeat(40) * DAY}
        cost = 1200 * (0.2 * 50_000 + 0.8 * 8000)
        found = (judged(dated).intervals, judged(orders).intervals)
        covered.append(
            [[i.precision[0] < 0.2 < i.precision[1], i.cost[0] < cost < i.cost[1]] for i in found]
        )
    with_days, without = np.mean(covered, axis=0)
    assert with_days == pytest.approx([0.95, 0.95], abs=0.05)
    assert without.max() < 0.7


weeks = st.fixed_dictionaries(
    dict.fromkeys(
        WEEKDAYS, st.sampled_from(["08:00-18:00", "18:00-02:00", "00:00-24:00", "closed"])
    )
).filter(lambda week: set(week.values()) != {"closed"})
moments = st.lists(st.tuples(st.integers(0, 40 * 48), st.integers(1, 96)), min_size=1, max_size=30)


@given(st.none() | weeks, st.sampled_from(["Asia/Ho_Chi_Minh", "America/New_York"]), moments)
def test_a_whole_batch_gets_the_days_and_closures_that_the_rule_gives(week, zone, half_hours):
    policy = Policy(calling_hours=week, timezone=zone)
    rows = [(MONDAY + a * 30 * MINUTE, MONDAY + (a + b) * 30 * MINUTE) for a, b in half_hours]
    frame = pl.DataFrame(rows, ["decision_at", "promised_at"], orient="row")
    expected = []
    for at, promise in rows:
        order = Order(order_id="A", ordered_at=at, promised_at=promise, fields={})
        is_closed = decide(order, 0.9, policy, at).held_back == "closed"
        expected.append((pacing.place(policy, at)[0], is_closed))
    assert limits.with_call_days(frame, policy).select("call_day", "is_closed").rows() == expected


def test_live_pacing_keeps_the_cap_and_learns_to_wait_for_better_orders():
    day = [(0, 0.3), (HOUR, 0.3), (5 * HOUR, 0.9), (6 * HOUR, 0.9)]
    rows = [(MONDAY + n * DAY + after, None, score) for n in range(4) for after, score in day]
    frame = pl.DataFrame(rows, ["decision_at", "promised_at", "y_score"], orient="row")
    alerts = limits.paced(with_own_prices(frame), Policy(daily_capacity=2)).to_list()
    assert alerts[:4] == [True, True, False, False]
    assert alerts[-4:] == [False, False, True, True]


def test_the_whole_capacity_is_that_of_the_days_on_which_calls_are_made():
    decided_later = TWO_DAYS | {"decision_at": [MONDAY + n * DAY for n in range(6)]}
    result = judged(decided_later, max_alerts_per_day=1)
    assert (result.days, result.alerts, result.max_alerts) == (2, 5, 6)


any_orders = st.lists(
    st.fixed_dictionaries(
        {
            "y_true": st.none() | st.booleans(),
            "y_score": st.sampled_from([0.0, 0.2, 0.5, 1.0]),
            "ordered_at": st.none() | st.integers(0, 60).map(lambda n: MONDAY + n * HOUR),
            "cost_fn": st.none() | st.sampled_from([0.0, 9e5]),
        }
    ),
    max_size=25,
)


@given(any_orders, st.integers(0, 4), st.none() | weeks)
def test_no_threshold_exceeds_the_cap_on_any_day(orders, cap, week):
    types = {"y_true": pl.Boolean, "y_score": pl.Float64, "ordered_at": pl.Int64}
    frame = pl.DataFrame(orders, types | {"cost_fn": pl.Float64})
    policy = Policy(daily_capacity=cap, calling_hours=week)
    judging = Judging(policy, Batch(frame), EvaluationOptions())
    result, (limited, _) = judging.evaluation(), judging.decided
    assert result.orders + result.pending == len(orders)
    assert result.optimum.cost <= min(row.cost for row in result.candidates)
    assert result.cost_with_no_model <= result.baselines.never_alert.cost
    if judging.has_times:
        called = limited.filter("can_alert")["ordered_at"].drop_nulls()
        assert max(Counter(pacing.place(policy, at)[0] for at in called).values(), default=0) <= cap
