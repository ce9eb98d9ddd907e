"""Recording a call's result, and taking the last one back."""

from dataclasses import replace

import orjson

from app.domain import call_times, times
from app.domain.alerts import Alert
from app.domain.calls import AlertEvent, Call, Result, Seat, last_change, undoable
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import Instant
from app.errors import BadInput, Conflict
from app.services.calls.customers import Customer
from app.services.calls.queue import find
from app.services.shared.alert_log import Change, record
from app.services.shared.installation import Installation
from app.store import alerts, orders


def resolve(
    installation: Installation,
    order_id: str,
    seat: Seat,
    result: Result,
    *,
    note: str | None = None,
    retry_at: str | None = None,
    attempt: int | None = None,
    with_related: bool = False,
    raised_by: Instant | None = None,
) -> Alert:
    """`raised_by` leaves out a related alert that is newer than those which the agent saw."""
    policy = installation.policy
    with BadInput.naming("retry_at"):
        if retry_at and result == "dismissed":
            raise ValueError("goes only with the results reached and no_answer")
        agreed = retry_at and call_times.read_call_back(retry_at, policy.timezone, times.now())
    call = Call(result, note or None, agreed or None)

    with installation.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        history = alerts.history(connection, order_id)
        if alert.has_result(seat, call, attempt, history):
            if note and all(event.note != note for event in history):
                alerts.add_events(connection, [(alert, AlertEvent(now, "note", seat.agent, note))])
            return alert
        changes: list[Change] = [(alert, alert.catch_up(now))]
        customer = Customer.of(connection, policy, alert)
        customer.must_be_free_for(seat, now)
        changes += [(each, each.catch_up(now)) for each in customer.related]
        covered = [
            each
            for each in (customer.related if with_related else ())
            if not each.is_held_against(seat, now) and each.created_at <= (raised_by or now)
        ]
        changes += apply(customer, covered, seat, call, policy, now)
        record(installation, connection, changes)
    return alert


def apply(
    customer: Customer, covered: list[Alert], seat: Seat, call: Call, policy: Policy, now: Instant
) -> list[Change]:
    """One call: its result on each alert that it covers, and its wait on the customer's others."""
    alert, related = customer.alert, customer.related
    if call.call_back_at:
        with BadInput.naming("retry_at"):
            call_times.check_call_back(call.call_back_at, now)
            if alert.is_overtaken(seat) and not (alert.can_be_called_back or covered):
                raise ValueError(f"the order was {alert.closed_reason}, so no call will be offered")
    before = {each.order_id: each.before_a_result() for each in (alert, *related)}
    event = alert.resolve(seat, call, policy, now)
    changes: list[Change] = [
        (each, each.resolve(seat, call, policy, now, shared=True)) for each in covered
    ]
    for each in covered:
        alert.wait_with(each, policy, now)
    changes += [(each, each.wait_with(alert, policy, now)) for each in related]
    changed = {alert.order_id, *(each.order_id for each, change in changes if change)}
    saved = orjson.dumps({order_id: before[order_id] for order_id in changed}).decode()
    return [(alert, replace(event, before=saved)), *changes]


def undo(installation: Installation, order_id: str, seat: Seat) -> Alert:
    """Takes back the agent's last result, and all that it covered. They have the call again."""
    policy = installation.policy
    with installation.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        if not (last := undoable(alerts.history(connection, order_id), seat)):
            raise Conflict(
                "Only your own result can be undone, and only until something else happens to "
                "the alert. POST /alerts reopens a finished one."
            )
        Customer.of(connection, policy, alert).must_be_free_for(seat, now)
        before = orjson.loads(last.before or "{}")
        changes: list[Change] = []
        for each in (alert, *alerts.of_orders(connection, list(before.keys() - {order_id}))):
            its_last = last_change(alerts.history(connection, each.order_id))
            if its_last and its_last.at == last.at:
                changes.append((each, each.undo(seat, before[each.order_id], now)))
                if each is alert:
                    alert.hold_again(seat, policy, now)
                # What happened to the order meanwhile passed a finished alert by.
                outcome = Outcome.of(orders.get(connection, each.order_id))
                changes += [(each, each.apply_outcome(outcome, now)), (each, each.catch_up(now))]
        record(installation, connection, changes)
    return alert
