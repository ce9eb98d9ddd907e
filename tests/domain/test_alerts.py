import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.alerts import IN_QUEUE, Alert
from app.domain.calls import Call, Seat
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import DAY, HOUR, MINUTE
from app.errors import Conflict

POLICY = Policy()
START = 1000 * HOUR
PROMISE = START + 2 * HOUR


@pytest.fixture
def alert():
    return new_alert()


def new_alert():
    return Alert("A", 0.5, 21_000, START, PROMISE, created_at=START, updated_at=START)


def test_a_claim_keeps_other_agents_out_until_its_lease_ends(alert):
    alert.claim(Seat("desk-1"), POLICY, START)
    with pytest.raises(Conflict):
        alert.claim(Seat("desk-2"), POLICY, START)
    assert alert.catch_up(START + 10 * MINUTE - 1) is None
    assert alert.catch_up(START + 10 * MINUTE).action == "lease_expired"
    assert alert.claim(Seat("desk-2"), POLICY, START + 10 * MINUTE).action == "claimed"


def test_claiming_again_renews_the_lease(alert):
    alert.claim(Seat("desk-1"), POLICY, START)
    assert alert.claim(Seat("desk-1"), POLICY, START + 5 * MINUTE).action == "renewed"
    assert alert.lease_expires_at == START + 15 * MINUTE


def test_no_answer_waits_and_the_last_attempt_closes_the_alert(alert):
    alert.resolve(Seat("desk-1"), Call("no_answer"), POLICY, START)
    assert (alert.status, alert.retry_at) == ("open", START + 15 * MINUTE)
    alert.resolve(Seat("desk-1"), Call("no_answer"), POLICY, START)
    alert.resolve(Seat("desk-1"), Call("no_answer"), POLICY, START)
    assert (alert.status, alert.closed_reason) == ("closed", "attempts_exhausted")


@pytest.mark.parametrize(("result", "attempts"), [("reached", 1), ("dismissed", 0)])
def test_only_a_call_counts_as_an_attempt(alert, result, attempts):
    alert.resolve(Seat("desk-1"), Call(result), POLICY, START)
    assert (alert.status, alert.attempts) == ("resolved", attempts)


def test_a_call_that_was_under_way_when_the_order_arrived_still_counts(alert):
    alert.claim(Seat("desk-1"), POLICY, START)
    alert.apply_outcome(Outcome(delivered_at=START), START)
    with pytest.raises(Conflict):
        alert.resolve(Seat("desk-2"), Call("reached"), POLICY, START)
    alert.resolve(Seat("desk-1"), Call("reached"), POLICY, START)
    assert (alert.status, alert.closed_reason, alert.attempts) == ("closed", "delivered", 1)


def test_a_retracted_outcome_reopens_only_an_alert_whose_customer_was_not_reached(alert):
    alert.apply_outcome(Outcome(cancelled_at=START), START)
    assert alert.apply_outcome(Outcome(), START).action == "outcome_retracted"
    alert.resolve(Seat("desk-1"), Call("reached"), POLICY, START)
    alert.apply_outcome(Outcome(delivered_at=START), START)
    assert alert.apply_outcome(Outcome(), START) is None


def test_an_alert_expires_after_its_promise_and_a_later_promise_reopens_it(alert):
    assert alert.catch_up(PROMISE) is None
    assert alert.catch_up(PROMISE + 1).action == "expired"
    alert.move_promise(PROMISE + HOUR, "checkout", PROMISE + 2, ended=False)
    assert (alert.status, alert.closed_reason) == ("open", None)


STEPS = {
    "claim": lambda alert, agent, now: alert.claim(Seat(agent), POLICY, now),
    "release": lambda alert, agent, now: alert.release(Seat(agent), now),
    "no answer": lambda alert, agent, now: alert.resolve(
        Seat(agent), Call("no_answer"), POLICY, now
    ),
    "reached": lambda alert, agent, now: alert.resolve(Seat(agent), Call("reached"), POLICY, now),
    "call back": lambda alert, agent, now: alert.resolve(
        Seat(agent), Call("reached", call_back_at=now + HOUR), POLICY, now
    ),
    "by hand": lambda alert, agent, now: alert.raise_by_hand(agent, None, now),
    "new number": lambda alert, agent, now: alert.correct_contact("x", now, worth_trying=True),
    "postpone": lambda alert, agent, now: alert.move_promise(now + DAY, "x", now, ended=False),
    "customer moves": lambda alert, agent, now: alert.move_promise(
        now + DAY, "x", now, ended=False, by_customer=True
    ),
    "deliver": lambda alert, agent, now: alert.apply_outcome(Outcome(delivered_at=now), now),
    "retract": lambda alert, agent, now: alert.apply_outcome(Outcome(), now),
}


@given(st.lists(st.tuples(st.sampled_from(list(STEPS)), st.sampled_from("ab"), st.integers(0, 30))))
def test_no_sequence_of_steps_gives_a_state_that_contradicts_itself(steps):
    alert, now = new_alert(), START
    for step, agent, minutes in steps:
        now += minutes * MINUTE
        alert.catch_up(now)
        holder = alert.agent if alert.status == "claimed" else None
        try:
            STEPS[step](alert, agent, now)
        except Conflict:
            assert alert.status not in IN_QUEUE or holder not in (None, agent)
        assert (alert.status == "claimed") == (alert.lease_expires_at is not None)
        assert (alert.status == "closed") == (alert.closed_reason is not None)
        assert alert.status != "claimed" or holder in (None, alert.agent)
        assert alert.is_live or (alert.call_back_at, alert.retry_at) == (None, None)
        assert alert.wrap_up_until is None or alert.status == "closed"


def test_a_dead_number_gets_a_few_rounds_that_end_before_the_promise(alert):
    alert.promised_at, now, rounds = START + 20 * DAY, START, []
    while alert.is_live:
        now = alert.retry_at or now
        rounds += [(now - START) // DAY] * (alert.unanswered == 0)
        alert.resolve(Seat("a"), Call("no_answer"), POLICY, now)
    assert rounds == [0, 1, 3, 7, 15, 19]
    assert alert.closed_reason == "attempts_exhausted"


def test_two_agents_with_one_name_do_not_share_a_call(alert):
    alert.claim(Seat("Lan", "desk-1"), POLICY, START)
    with pytest.raises(Conflict):
        alert.resolve(Seat("Lan", "desk-2"), Call("reached"), POLICY, START)
    assert alert.is_held_by(Seat("Lan"), START)
