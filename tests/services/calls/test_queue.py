"""Which call comes next, and what a result does."""

import pytest

from app.domain import times
from app.domain.calls import Seat
from app.domain.hours import WEEKDAYS
from app.domain.period import Period
from app.errors import BadInput, Conflict
from app.services.calls import alerts, by_hand, desk, erasing, orders, queue, results, upkeep
from app.store import periods

LAN, MAI = "0901234567", "0907654321"
A = Seat("a")


def calls_made(centre):
    with centre.business.database.read() as connection:
        return periods.calls(connection, Period())


def test_no_call_is_handed_out_after_hours_but_one_can_be_chosen(centre):
    centre.set(calling_hours=dict.fromkeys(WEEKDAYS, "11:00-17:00"))
    first, second = centre.place(0.9), centre.place(0.8)
    assert centre.next() is None
    assert queue.claim(centre.installation, second, A).status == "claimed"
    centre.wait(60)
    assert centre.next() == first


def test_the_queue_follows_a_change_of_prices_and_each_orders_own(centre):
    sure, vip = centre.place(0.998), centre.place(0.3, prices={"cost_fn": 2_000_000})
    done = centre.place(0.9)
    centre.record(done, "dismissed")
    centre.set(cost_fn=500_000)
    doubtful = centre.place(0.26)
    assert [centre.next() for _ in range(3)] == [vip, sure, doubtful]
    assert results.undo(centre.installation, done, A).expected_saving == pytest.approx(449_200)


@pytest.mark.parametrize("result", ["reached", "no_answer"])
def test_a_call_back_outlives_the_promise_and_the_last_attempt_and_comes_first(centre, result):
    centre.set(max_attempts=1, contact_retention_days=0)
    agreed = centre.place(0.2, LAN)
    centre.record(agreed, result, retry_at="15:00")
    centre.wait(299)
    assert centre.next() is None
    centre.place(0.99)
    centre.wait(1)
    erasing.erase_expired_contacts(centre.installation)
    assert centre.next() == agreed
    assert orders.look_up(centre.installation, agreed).contact == {"phone": LAN}
    assert centre.record(agreed, result).attempts == 2
    assert not centre.alert(agreed).is_live


def test_a_customer_who_was_reached_stays_warned_when_the_call_back_is_missed(centre):
    order_id = centre.place()
    for _ in range(2):
        assert centre.record(order_id, "reached", retry_at="10:30").attempts == 1
    centre.wait(30)
    centre.record(order_id, "no_answer")
    assert calls_made(centre).rows() == [(order_id, 2, "reached")]


def test_a_call_back_is_still_owed_after_other_calls_with_the_customer(centre):
    agreed = centre.place(phone=LAN)
    centre.record(agreed, "reached", retry_at="15:00")
    centre.record(centre.place(phone=LAN), "reached", with_related=True)
    by_hand.record_reached(centre.installation, agreed, Seat("b"))
    centre.record(agreed, "no_answer")
    centre.wait(299)
    assert centre.next() is None
    centre.wait(1)
    assert centre.next() == agreed


def test_a_call_back_that_could_not_be_kept_is_refused(centre):
    order_id = centre.place()
    for result, when in (("no_answer", "2027-03-01T09:00"), ("dismissed", "15:00")):
        with pytest.raises(BadInput, match="retry_at"):
            centre.record(order_id, result, retry_at=when)
    centre.next()
    centre.deliver(order_id)
    with pytest.raises(BadInput, match="was delivered"):
        centre.record(order_id, "reached", retry_at="15:00")
    assert centre.alert(order_id).attempts == 0


def test_a_call_back_is_kept_when_the_promise_passed_during_the_call(centre):
    order_id = centre.place(hours=0.1)
    centre.next()
    centre.wait(7)
    upkeep.catch_up(centre.installation)
    assert centre.alert(order_id).closed_reason == "expired"
    centre.record(order_id, "reached", retry_at="11:00")
    centre.wait(53)
    assert centre.next() == order_id


@pytest.mark.parametrize("hours", [2, 20 * 24])
def test_a_corrected_number_is_tried_at_once_but_a_corrected_name_is_not(centre, hours):
    order_id = centre.place(phone=LAN, hours=hours)
    for _ in range(3):
        centre.record(order_id, "no_answer")
    centre.amend(order_id, contact={"name": "Lan", "phone": "+84 901 234 567"})
    assert centre.next() is None
    centre.amend(order_id, contact={"phone": MAI})
    assert centre.next() == order_id
    assert centre.record(order_id, "no_answer").is_live


def test_a_promise_that_the_customer_moved_ends_the_alert_but_not_a_call_back(centre):
    plain, agreed = centre.place(), centre.place()
    centre.record(agreed, "no_answer", retry_at="11:00")
    for order_id in (plain, agreed):
        centre.amend(order_id, promised_at="2027-03-25", at_customer_request=True)
    centre.wait(60)
    assert [centre.next(), centre.next()] == [agreed, None]
    assert centre.alert(plain).closed_reason == "rescheduled"


def test_a_customer_who_was_given_back_goes_to_somebody_else_first(centre):
    given_back, _ = centre.place(0.9, LAN), centre.place(0.8, LAN)
    queue.release(centre.installation, centre.next(), A)
    assert centre.next() is None
    queue.release(centre.installation, centre.next("b"), Seat("b"))
    assert centre.next() is None
    centre.wait(15)
    assert centre.next() == given_back


def test_one_customer_is_never_with_two_agents(centre):
    first, second = centre.place(0.9, LAN), centre.place(0.8, f"+84{LAN[1:]} / {MAI}")
    third, stranger = centre.place(0.7, MAI), centre.place(0.6, "0911234567")
    assert [centre.next("a"), centre.next("b"), centre.next("c")] == [first, stranger, None]
    centre.deliver(first)
    assert centre.next("c") is None
    for order_id in (second, third):
        with pytest.raises(Conflict, match=first):
            queue.claim(centre.installation, order_id, Seat("c"))
        with pytest.raises(Conflict):
            centre.record(order_id, "reached", "c")
    assert desk.held_by(centre.installation, A) == first
    centre.record(first, "reached")
    assert centre.next("c") == second


@pytest.mark.parametrize("corrected", [0, 1])
def test_a_corrected_number_parts_two_alerts_during_a_call(centre, corrected):
    both = [centre.place(0.9, LAN), centre.place(0.8, LAN)]
    assert [centre.next("a"), centre.next("b"), centre.next("b")] == [both[0], None, None]
    centre.amend(both[corrected], contact={"phone": MAI})
    assert centre.next("b") == both[1]


@pytest.mark.parametrize(("phone", "orders"), [("0000000000", 2), ("0900000001", 100)])
def test_a_placeholder_number_is_no_customer(centre, phone, orders):
    for number in range(orders):
        centre.place(0.9 if number < 2 else 0.01, phone)
    assert None not in (centre.next("a"), centre.next("b"))


def test_one_call_for_related_alerts_is_one_attempt_and_they_wait_together(centre):
    first, second = centre.place(0.9, LAN), centre.place(0.8, LAN)
    centre.record(first, "no_answer", with_related=True)
    centre.wait(5)
    newer, urgent = centre.place(0.95, LAN), centre.place(0.2, LAN, hours=0.1)
    assert centre.next("b") == urgent
    centre.record(urgent, "dismissed", "b")
    assert centre.next("b") is None
    centre.wait(10)
    assert centre.next("b") == newer
    centre.record(newer, "reached", "b", with_related=True)
    assert [centre.alert(each).attempts for each in (first, second, newer)] == [2, 2, 1]
    assert calls_made(centre)["attempts"].sum() == 2
    assert centre.next("b") is None


def test_a_result_covers_only_the_related_alerts_that_it_is_meant_for(centre):
    first, second, seen = centre.place(0.9, LAN), centre.place(0.8, LAN), times.now()
    centre.wait(1)
    unseen, last = centre.place(0.7, LAN), centre.place(0.6, LAN)
    centre.record(first, "reached", with_related=True, raised_by=seen)
    centre.record(unseen, "reached")
    assert [centre.alert(each).status for each in (second, last)] == ["resolved", "open"]


@pytest.mark.parametrize("with_related", [True, False])
@pytest.mark.parametrize("result", ["reached", "no_answer", "dismissed"])
def test_undoing_a_result_puts_everything_back(centre, result, with_related):
    theirs = [centre.place(0.9, LAN), centre.place(0.8, LAN)]
    centre.next()
    before = [centre.alert(each) for each in theirs]
    centre.record(theirs[0], result, with_related=with_related, attempt=1)
    with pytest.raises(Conflict):
        results.undo(centre.installation, theirs[0], Seat("b"))
    results.undo(centre.installation, theirs[0], A)
    assert [centre.alert(each) for each in theirs] == before
    with pytest.raises(Conflict):
        results.undo(centre.installation, theirs[0], A)
    assert centre.record(theirs[0], result, attempt=1).result == result


def test_an_undone_result_does_not_bring_back_an_order_that_has_arrived(centre):
    order_id = centre.place()
    centre.record(order_id, "dismissed")
    centre.deliver(order_id)
    assert results.undo(centre.installation, order_id, A).closed_reason == "delivered"


def test_an_alert_by_hand_ignores_the_cap_and_outlives_the_promise(centre):
    centre.set(daily_capacity=0)
    order_id = centre.place(0.02)
    assert by_hand.raise_alert(centre.installation, order_id, A, "asked for a call")[1]
    centre.wait(600)
    assert centre.next() == order_id
    centre.record(order_id, "reached")
    assert by_hand.raise_alert(centre.installation, order_id, A)[0].status == "open"
    centre.deliver(order_id)
    with pytest.raises(Conflict, match="delivered"):
        by_hand.raise_alert(centre.installation, order_id, A)


@pytest.mark.parametrize(
    ("act", "status"), [(by_hand.raise_alert, "open"), (by_hand.record_reached, "resolved")]
)
def test_the_watcher_respects_what_an_agent_did_first(centre, act, status):
    centre.set(notice_minutes=30)
    order_id = centre.place(0.02)
    act(centre.installation, order_id, A)
    centre.amend(order_id, promised_at="2027-03-02")
    found = alerts.look_up(centre.installation, order_id)
    assert found.final_decision.alert
    assert [reason.code for reason in found.reasons] == ["postponed"]
    assert (centre.alert(order_id).status, centre.alert(order_id).late_probability) == (status, 1)


def test_alerts_that_a_fast_clock_expired_come_back(centre):
    wronged, arrived, rightly = centre.place(), centre.place(), centre.place(hours=0.01)
    centre.wait(180)
    upkeep.catch_up(centre.installation)
    centre.deliver(arrived)
    centre.wait(-179)
    upkeep.recover_from_a_fast_clock(centre.installation)
    reasons = [centre.alert(each).closed_reason for each in (wronged, arrived, rightly)]
    assert reasons == [None, "delivered", "expired"]
    assert centre.next() == wronged
