import pytest

from app.domain.decisions import decide
from app.domain.hours import WEEKDAYS
from app.domain.orders import Order
from app.domain.pacing import CallBudget, DayBudget, DaySoFar, Demand, SimulatedBudget
from app.domain.policy import Policy
from app.domain.times import DAY, HOUR, MINUTE, parse_time

MONDAY = parse_time("2027-01-04T09:00", "Asia/Ho_Chi_Minh")
WATCHING = Policy(notice_minutes=60)
DUE = MONDAY + 3 * HOUR - MINUTE
MORNINGS = dict.fromkeys(WEEKDAYS, "06:00-08:00")


def order(hours=4, placed=MONDAY, **own):
    promise = placed + round(hours * HOUR)
    return Order(order_id="A", ordered_at=placed, promised_at=promise, fields={}, **own)


def spent(policy):
    return CallBudget(policy, lambda day: DayBudget(0, DaySoFar(), Demand.none()))


def said(verdict):
    return verdict.alert, verdict.held_back, verdict.is_final, verdict.watch, verdict.short_notice


@pytest.mark.parametrize(
    ("probability", "now", "watch", "expected"),
    [
        (0.05, MONDAY, None, (False, None, False, "waiting", False)),
        (0.5, MONDAY, None, (False, "waiting", False, "waiting", False)),
        (0.99, MONDAY, None, (True, None, True, "done", False)),
        (0.9, DUE - 1, "waiting", (False, "waiting", False, "waiting", False)),
        (0.5, DUE, "waiting", (True, None, True, "done", False)),
        (0.05, DUE, "waiting", (False, None, True, "following", False)),
        (0.5, DUE + 5 * MINUTE, "waiting", (True, None, True, "done", True)),
        (0.9, DUE + 5 * MINUTE, "following", (False, "waiting", False, "following", False)),
        (0.99, DUE + 5 * MINUTE, "following", (True, None, True, "done", True)),
        (0.5, DUE + 5 * MINUTE, None, (True, None, True, "done", True)),
        (0.05, DUE + 5 * MINUTE, None, (False, None, False, "waiting", False)),
    ],
)
def test_an_order_waits_for_its_decision_time_unless_it_is_all_but_certain(
    probability, now, watch, expected
):
    assert said(decide(order(), probability, WATCHING, now, watch=watch)) == expected


def test_a_promise_that_is_nearer_than_the_notice_is_decided_at_checkout_and_in_time():
    verdict = decide(order(hours=0.5), 0.5, WATCHING, MONDAY + 1000)
    assert said(verdict) == (True, None, True, "done", False)


def test_with_no_notice_nothing_is_watched():
    assert said(decide(order(), 8 / 58, Policy(), MONDAY)) == (True, None, True, None, False)
    assert said(decide(order(), 0.137, Policy(), MONDAY)) == (False, None, True, None, False)


def test_the_first_of_capacity_control_shadow_closed_and_waiting_is_given():
    policy = Policy(shadow=True, calling_hours=MORNINGS)

    def held(policy, **options):
        return decide(order(), 0.5, policy, MONDAY, **options).held_back

    assert held(policy, in_control=True, budget=spent(policy)) == "capacity"
    assert held(policy, in_control=True) == "control"
    assert held(policy) == "shadow"
    assert held(Policy(calling_hours=MORNINGS, notice_minutes=60)) == "closed"
    assert held(WATCHING, budget=spent(WATCHING)) == "waiting"


def test_a_near_certain_order_that_gets_no_call_yet_keeps_waiting():
    verdict = decide(order(), 0.99, WATCHING, MONDAY, budget=spent(WATCHING))
    assert said(verdict) == (False, "waiting", False, "waiting", False)


def test_an_orders_own_prices_set_its_threshold_unless_the_policy_fixes_one():
    dear = order(prices={"cost_fn": 392_000})
    assert decide(dear, 0.03, Policy(), MONDAY)[:2] == (pytest.approx(0.02), True)
    assert decide(dear, 0.03, Policy(threshold=0.3), MONDAY)[:2] == (0.3, False)


def test_an_order_whose_warning_has_become_worthless_never_alerts():
    assert not decide(order(prices={"cost_fn": 100}), 1, Policy(cost_tp=100), MONDAY).alert


def test_the_cap_differs_by_weekday_and_a_night_counts_on_the_next_day():
    caps = dict.fromkeys(WEEKDAYS, 1) | {"tue": 2}
    policy = Policy(daily_capacity=caps, calling_hours=dict.fromkeys(WEEKDAYS, "08:00-20:00"))
    budget, alerts = SimulatedBudget(policy), []
    for hours in (0, 1, 12, 13, 24):
        placed = order(hours=3 * DAY / HOUR, placed=MONDAY + hours * HOUR)
        verdict = decide(placed, 0.5, policy, placed.ordered_at, budget=budget)
        verdict.record_in(budget, placed, 0.5)
        alerts.append(verdict.alert)
    assert alerts == [True, False, True, True, False]
