"""Each figure here is worked out by hand. A call costs 8,000, and an unwarned customer 50,000."""

from datetime import date

import pytest

from app.domain import times
from app.domain.calls import Seat
from app.services.calls import by_hand, results
from app.services.evaluation import spans
from app.services.webhooks import subscriptions
from tests.support.receivers import Receiver


def cells(row):
    return tuple(count for _, count in row.confusion)


def a_day(shop):
    """Four alerts, of which three orders are late, and one missed among 40 silent orders."""
    alerts, silent = shop.place(0.9, 0.8, 0.7, 0.6), shop.place(*[0.01] * 40)
    shop.end(delivered=silent[1:])
    return alerts


def test_alerts_that_nobody_worked_save_nothing(shop):
    first, _, _, needless = a_day(shop)
    shop.call(first, "reached")
    shop.call(needless, "reached")
    shop.end(delivered=[needless])
    shop.wait(3)
    report = shop.report()
    assert (report.basis, report.calls.unworked, report.cost_with_no_model) == ("calls", 2, 200_000)
    assert (report.cost, report.saving) == (58_000, pytest.approx(0.71))
    assert report.realised_cost == 2 * 8000 + 3 * 50_000
    assert report.realised_saving == pytest.approx(0.17)


def test_a_warning_that_costs_more_than_its_call_is_paid_for(shop):
    shop.set(cost_tp=20_000, retry_minutes=0)
    [order] = shop.place(0.9)
    shop.call(order, "no_answer", "reached")
    shop.wait(3)
    assert shop.report().realised_cost == 8000 + 20_000


def test_a_business_that_records_no_calls_is_told_what_the_figure_assumes(shop):
    with Receiver() as receiver:
        hook = subscriptions.Subscription(url=receiver.url, events=["alert.created"])
        subscriptions.subscribe(shop.business.database, hook)
    a_day(shop)
    shop.wait(3)
    report = shop.report()
    assert report.basis == "webhooks"
    assert "assume that every alerted customer was warned" in report.warnings[0]
    shop.call(*shop.place(0.9), "reached")
    assert shop.report().basis == "calls"


def test_a_pending_orders_call_is_in_no_cost_until_its_benefit_is(shop):
    [order] = shop.place(0.9)
    shop.call(order, "reached")
    early = shop.report()
    assert (early.orders, early.realised_cost, early.calls.attempts) == (0, 0, 0)
    assert (early.pending_alerts, early.pending_calls.attempts) == (1, 1)
    shop.wait(3)
    later = shop.report()
    assert (later.orders, later.realised_cost, later.calls.attempts) == (1, 8000, 1)


def test_a_call_stays_a_cost_when_its_customer_cancels(shop):
    *_, called = a_day(shop)
    [not_called] = shop.place(0.9)
    shop.call(called, "reached")
    shop.end(cancelled=[called, not_called])
    shop.wait(3)
    report = shop.report()
    assert (cells(report), report.cancelled, report.cancelled_after_call) == ((3, 0, 1, 39), 2, 1)
    assert (report.cost, report.saving) == (58_000, pytest.approx(0.71))
    assert report.realised_cost == 8000 + 4 * 50_000
    assert shop.report(threshold=0.5).cost == report.by_day[0].cost == 58_000


def test_with_a_cap_saving_is_against_the_calls_that_fit(shop):
    shop.set(daily_capacity=2)
    shop.wait(13.5)
    orders = shop.place(0.9, 0.8, 0.7, 0.6, 0.01, 0.01, 0.01, 0.01)
    shop.end(delivered=orders[4:])
    shop.wait(3)
    shop.set(daily_capacity=None)
    report = shop.report()
    # Calling all eight would cost 32,000. Two calls at random reach one late order and one other.
    assert report.cost_with_no_model == report.cost_at_random == 3 * 50_000 + 8000
    assert (report.cost, report.saving) == (100_000, pytest.approx(1 - 100 / 158))
    assert report.by_day[0].cost_with_no_model == 158_000


def test_prices_are_listed_as_they_were_used(shop):
    shop.place(0.01)
    shop.wait(24)
    shop.set(cost_fn=70_000)
    shop.place(0.01, 0.01)
    before = shop.report()
    assert (before.cost, before.costs.cost_fn, len(before.prices)) == (50_000, 50_000, 1)
    shop.wait(3)
    after = shop.report()
    assert after.cost == 190_000
    used = [(p.costs.cost_fn, p.orders, p.first_day.day) for p in after.prices]
    assert used == [(50_000, 1, 1), (70_000, 2, 2)]


def test_an_orders_own_prices_always_count(shop):
    shop.place(0.001, prices={"cost_fn": 500_000})
    [dear_call] = shop.place(0.9, prices={"cost_fp": 30_000})
    shop.place(0.01)
    shop.call(dear_call, "reached")
    shop.end(delivered=[dear_call])
    shop.wait(3)
    report = shop.report()
    assert report.cost == report.realised_cost == 500_000 + 30_000 + 50_000
    assert shop.report(cost_fn=10_000).cost == 500_000 + 30_000 + 10_000


def test_shadow_is_judged_as_if_it_had_alerted(shop):
    shop.set(shadow=True)
    shop.end(delivered=a_day(shop)[3:])
    shop.wait(24)
    report = shop.report()
    assert (report.basis, cells(report), report.calls.unworked) == ("shadow", (3, 1, 1, 39), 0)
    assert (report.held_back["shadow"], report.shadow.saved) == (4, 200_000 - 58_000)
    shop.set(shadow=False)
    a_day(shop)
    shop.wait(3)
    both = shop.report()
    assert (both.basis, both.orders, both.shadow.orders) == ("calls", 88, 44)


def test_a_watched_order_is_judged_by_its_final_decision(shop_on_each_database):
    shop = shop_on_each_database
    shop.set(notice_minutes=60)
    arrives, stuck, needless, worsens, recovers = shop.place(0.5, 0.01, 0.01, 0.01, 0.01, hours=10)
    assert (shop.report().waiting, shop.report().held_back["waiting"]) == (5, 1)
    shop.end(delivered=[arrives])
    shop.wait(8.99)
    shop.look({stuck: 0.7, needless: 0.3, worsens: 0.05, recovers: 0.05})
    shop.wait(0.51)
    shop.look({worsens: 0.99, recovers: 0.99})
    shop.end(delivered=[needless, recovers])
    shop.call(stuck, "reached")
    shop.place(0.01, hours=10)
    shop.wait(1)

    report = shop.report()
    assert (cells(report), report.cost) == ((1, 2, 1, 1), 2 * 8000 + 50_000)
    assert (report.short_notice, report.short_notice_on_time) == (1, 1)
    assert (report.pending, report.waiting) == (1, 1)
    assert report.median_notice_minutes == pytest.approx(60.6)
    assert cells(report.baselines.alert_all_open) == (2, 2, 0, 1)
    assert report.cost_with_no_model == 3 * 8000
    # Other thresholds see the probability of the decision time, and no order that had arrived.
    assert cells(shop.report(threshold=0.5)) == (1, 0, 1, 3)
    assert cells(shop.report(threshold=0)) == (2, 2, 0, 1)


def test_an_order_with_no_calling_hour_is_held_back_at_every_threshold(shop):
    week = dict.fromkeys(["mon", "tue", "wed", "thu", "fri", "sat", "sun"], "14:00-18:00")
    shop.set(calling_hours=week)
    shop.place(0.9, hours=2)
    shop.place(0.9, hours=5)
    shop.wait(6)
    report = shop.report()
    assert (report.held_back["closed"], report.confusion.tp, report.optimum.alerts) == (1, 1, 1)
    assert report.cost_with_no_model == 50_000


def left_alone(shop):
    rows = shop.business.sql(
        "SELECT order_id FROM orders WHERE held_back = 'control' OR in_control"
    )
    return {order_id for (order_id,) in rows}


def test_a_control_share_that_changes_invents_no_effect(shop):
    shop.set(control_share=1)
    shop.end(delivered=shop.place(*[0.9] * 100))
    shop.set(control_share=0.3)
    shop.place(*[0.9] * 100)
    shop.wait(3)
    control = shop.report().control
    # A calm spell with everyone left alone, and then a storm that makes both groups late.
    assert control.precision < 0.5
    assert (control.compared, control.effect) == (100, 0)
    assert control.effect_interval[0] < 0 < control.effect_interval[1]


def test_the_effect_counts_help_that_came_before_the_final_decision(shop):
    shop.set(notice_minutes=60, control_share=0.5)
    orders = shop.place(*[0.5] * 60, hours=10)
    alone = left_alone(shop)
    shop.end(delivered=set(orders) - alone)
    shop.wait(8.99)
    shop.look(dict.fromkeys(alone, 0.9))
    shop.wait(2)
    report = shop.report()
    assert (report.alerts, report.control.orders) == (0, len(alone))
    assert (report.control.compared, report.control.effect) == (60, 1)


def test_the_effect_includes_orders_that_were_first_flagged_later(shop):
    shop.set(notice_minutes=60, control_share=0.5)
    orders = shop.place(*[0.01] * 70, hours=10)
    shop.wait(8.99)
    shop.look(dict.fromkeys(orders[:60], 0.9) | dict.fromkeys(orders[60:], 0.01))
    shop.end(delivered=set(orders) - left_alone(shop))
    shop.wait(2)
    control = shop.report().control
    assert (control.compared, control.effect) == (60, 1)


def test_shadow_is_no_part_of_the_effect(shop):
    shop.set(control_share=0.5, shadow=True)
    shop.place(*[0.9] * 40)
    shop.wait(3)
    assert shop.report().control.effect is None


def test_staffing_says_what_one_more_agent_is_worth(shop):
    shop.set(retry_minutes=0)
    best, second, third, fourth, needless, last = shop.place(0.9, 0.8, 0.7, 0.6, 0.5, 0.4, hours=9)
    shop.call(best, "no_answer", "reached")
    shop.call(second, "reached")
    shop.wait(4)
    shop.call(third, "no_answer", "no_answer", "reached", agent="b")
    shop.call(fourth, "dismissed", agent="b")
    shop.call(last, "reached", agent="c")
    results.undo(shop.installation, last, Seat("c"))
    shop.end(delivered=[needless])
    shop.wait(9)
    staffing = shop.report().staffing
    assert (staffing.calls_by_hour["mon"][10], staffing.calls_by_hour["mon"][14]) == (3, 3)
    assert sum(map(sum, staffing.calls_by_hour.values())) == staffing.alerts_by_hour["mon"][10] == 6
    assert (staffing.attempts_per_reached, staffing.alerts_per_agent_day) == (2, 2)
    assert [(c.daily_capacity, c.agents, c.saved, c.gain_per_agent_day) for c in staffing.caps] == [
        (2, 1, 100_000, 100_000),
        (4, 2, 200_000, 100_000),
        (6, 3, 242_000, 42_000),
    ]


def test_one_call_for_two_orders_is_paid_for_once(shop):
    first, _ = shop.place(0.9, 0.8, contact={"phone": "0901234567"})
    shop.call(first, "reached", with_related=True)
    shop.wait(3)
    report = shop.report()
    assert (report.realised_cost, report.late_unwarned, report.calls.no_answer) == (8000, 0, 0)
    assert report.staffing.attempts_per_reached == 1


def test_a_batch_of_old_orders_does_not_move_the_latest_days(shop):
    shop.place(0.01)
    shop.place(*[0.01] * 120, placed_at=times.now() - 90 * times.DAY)
    assert spans.latest_day(shop.installation) == date(2027, 3, 1)


def test_an_alert_raised_by_hand_is_in_the_realised_cost_but_in_no_cell(shop, model_folder):
    shop.business.adopt(model_folder)
    [order] = shop.place(0.01)
    by_hand.raise_alert(shop.installation, order, Seat("a"))
    shop.call(order, "reached")
    shop.wait(3)
    report = shop.report()
    assert (cells(report), report.cost, report.realised_cost) == ((0, 0, 1, 0), 50_000, 8000)
