import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.alerts import IN_QUEUE, Alert
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import HOUR, MINUTE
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
    alert.claim("desk-1", POLICY, START)
    with pytest.raises(Conflict):
        alert.claim("desk-2", POLICY, START)
    assert alert.catch_up(START + 10 * MINUTE - 1) is None
    assert alert.catch_up(START + 10 * MINUTE).action == "lease_expired"
    assert alert.claim("desk-2", POLICY, START + 10 * MINUTE).action == "claimed"


def test_claiming_again_renews_the_lease(alert):
    alert.claim("desk-1", POLICY, START)
    assert alert.claim("desk-1", POLICY, START + 5 * MINUTE).action == "renewed"
    assert alert.lease_expires_at == START + 15 * MINUTE


def test_no_answer_waits_and_the_last_attempt_closes_the_alert(alert):
    alert.resolve("desk-1", "no_answer", POLICY, START)
    assert (alert.status, alert.retry_at) == ("open", START + 15 * MINUTE)
    alert.resolve("desk-1", "no_answer", POLICY, START)
    alert.resolve("desk-1", "no_answer", POLICY, START)
    assert (alert.status, alert.closed_reason) == ("closed", "attempts_exhausted")


@pytest.mark.parametrize(("result", "attempts"), [("reached", 1), ("dismissed", 0)])
def test_only_a_call_counts_as_an_attempt(alert, result, attempts):
    alert.resolve("desk-1", result, POLICY, START)
    assert (alert.status, alert.attempts) == ("resolved", attempts)


def test_a_call_that_was_under_way_when_the_order_arrived_still_counts(alert):
    alert.claim("desk-1", POLICY, START)
    alert.apply_outcome(Outcome(delivered_at=START), START)
    with pytest.raises(Conflict):
        alert.resolve("desk-2", "reached", POLICY, START)
    alert.resolve("desk-1", "reached", POLICY, START)
    assert (alert.status, alert.closed_reason, alert.attempts) == ("closed", "delivered", 1)


def test_a_retracted_outcome_reopens_only_an_alert_whose_customer_was_not_reached(alert):
    alert.apply_outcome(Outcome(cancelled_at=START), START)
    assert alert.apply_outcome(Outcome(), START).action == "outcome_retracted"
    alert.resolve("desk-1", "reached", POLICY, START)
    alert.apply_outcome(Outcome(delivered_at=START), START)
    assert alert.apply_outcome(Outcome(), START) is None


def test_an_alert_expires_after_its_promise_and_a_later_promise_reopens_it(alert):
    assert alert.catch_up(PROMISE) is None
    assert alert.catch_up(PROMISE + 1).action == "expired"
    alert.move_promise(PROMISE + HOUR, "checkout", PROMISE + 2, ended=False)
    assert (alert.status, alert.closed_reason) == ("open", None)


STEPS = {
    "claim": lambda alert, agent, now: alert.claim(agent, POLICY, now),
    "release": lambda alert, agent, now: alert.release(agent, now),
    "no answer": lambda alert, agent, now: alert.resolve(agent, "no_answer", POLICY, now),
    "reached": lambda alert, agent, now: alert.resolve(agent, "reached", POLICY, now),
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
