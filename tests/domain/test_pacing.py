from datetime import date

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.domain.pacing import SLOT, DayBudget, DaySoFar, Demand, WantedCall
from app.domain.policy import Policy
from app.domain.times import DAY, HOUR

THRESHOLD = 0.1


def evening_of(count, probability):
    """That many would-be alerts are expected at 20:00."""
    return Demand(np.array([20 * HOUR]), np.array([probability]), np.array([count]), THRESHOLD)


def test_calls_are_kept_for_better_orders_that_are_expected_later():
    budget = DayBudget(10, DaySoFar(), evening_of(10, 0.8))
    assert not budget.allows(9 * HOUR, 0.5)
    assert budget.allows(9 * HOUR, 0.9)
    assert budget.allows(21 * HOUR, 0.2)


def test_calls_that_the_later_orders_will_not_need_are_given_now():
    # Ten are expected, and a fifth more is kept in reserve.
    assert DayBudget(13, DaySoFar(), evening_of(10, 0.8)).allows(9 * HOUR, 0.2)
    assert not DayBudget(12, DaySoFar(), evening_of(10, 0.8)).allows(9 * HOUR, 0.2)


def test_the_control_group_needs_no_calls():
    assert DayBudget(7, DaySoFar(), evening_of(10, 0.8), control_share=0.5).allows(9 * HOUR, 0.2)


def test_on_a_day_that_is_worse_than_usual_an_order_must_be_riskier():
    storm = DaySoFar()
    storm.risk[8 * HOUR // SLOT] = 50
    assert not DayBudget(10, storm, evening_of(10, 0.8)).allows(9 * HOUR, 0.9)


def test_with_no_past_the_calls_are_spread_over_the_hours():
    assert DayBudget(24, DaySoFar(alerts=2), None).allows(2 * HOUR, 0.9)
    assert not DayBudget(24, DaySoFar(alerts=3), None).allows(2 * HOUR, 0.9)


def test_recent_days_count_for_more_and_the_weights_make_one_day():
    past = [WantedCall(day * DAY + HOUR, 0.5, None, True) for day in (8, 9)]
    demand = Demand.of_days(past, Policy(timezone="UTC"), date(1970, 1, 11), date(1970, 1, 9))
    assert np.allclose(demand.weight, [0.64 / 1.44, 0.8 / 1.44])


@given(st.integers(0, 50), st.integers(0, DAY - 1), st.floats(THRESHOLD, 1), st.booleans())
def test_a_spent_cap_allows_nothing(cap, time_of_day, probability, has_past):
    demand = evening_of(3, 0.5) if has_past else None
    assert not DayBudget(cap, DaySoFar(alerts=cap), demand).allows(time_of_day, probability)
