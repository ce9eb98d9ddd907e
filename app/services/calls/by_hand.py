"""What an agent can do with any order, alerted or not, when its customer rings in."""

from typing import Any

from sqlalchemy import Connection

from app.domain import times
from app.domain.alerts import Alert
from app.domain.calls import AlertEvent, Call, Seat
from app.domain.outcomes import Outcome
from app.errors import Conflict
from app.services.calls import orders, results
from app.services.calls.customers import Customer
from app.services.checkout import raising
from app.services.shared.alert_log import Change, record
from app.services.shared.installation import Installation
from app.services.watching import outlook
from app.store import alerts
from app.store import orders as stored_orders
from app.store.alerts import Raised


def raise_alert(
    installation: Installation, order_id: str, seat: Seat, note: str | None = None
) -> tuple[Alert, bool]:
    """The alert, and whether it has joined the queue only now."""
    if installation.policy.shadow:
        raise Conflict("No alert is queued while the policy's shadow is true. Add a note instead.")
    probability = _probability(installation, order_id)
    with installation.database.write() as connection:
        row, now = orders.find(connection, order_id), times.now()
        if row.decided_at is None:
            raise Conflict("This order is imported history. Only a live order can have an alert.")
        if ending := Outcome.of(row).ending:
            raise Conflict(f"This order was {ending}, so there is nothing to warn of.")
        known = alerts.of_order(connection, order_id)
        alert = known or _new_alert(installation, row, probability)
        was_live, was_by_hand = bool(known and known.is_live), alert.by_hand
        if was_live and was_by_hand and _is_last_note(connection, order_id, note):
            return alert, False
        alert.late_probability = probability
        event = alert.raise_by_hand(seat.agent, note or None, now)
        if known:
            record(installation, connection, [(alert, event)])
        else:
            raising.store_new(installation, connection, [Raised(alert)], now)
            alerts.add_events(connection, [(alert, event)])
    return alert, not was_live


def add_note(installation: Installation, order_id: str, seat: Seat, note: str) -> None:
    """Sending the same note again adds nothing."""
    with installation.database.write() as connection:
        row = orders.find(connection, order_id)
        if not _is_last_note(connection, order_id, note):
            alerts.add_events(
                connection, [(row, AlertEvent(times.now(), "note", seat.agent, note))]
            )


def record_reached(
    installation: Installation, order_id: str, seat: Seat, note: str | None = None
) -> None:
    """The customer has been told, so reports count them as warned, and nobody rings them again."""
    probability, policy = _probability(installation, order_id), installation.policy
    call = Call("reached", note or None, rang_in=True)
    with installation.database.write() as connection:
        row, now = orders.find(connection, order_id), times.now()
        alert = alerts.of_order(connection, order_id)
        last = next(reversed(alerts.history(connection, order_id)), None)
        is_same = last and (last.action, last.agent, last.note) == (
            "reached",
            seat.agent,
            call.note,
        )
        if last and is_same and now - last.at < times.MINUTE:
            return
        is_over = row.decided_at is None or Outcome.of(row).ending
        if (is_over and not (alert and alert.is_overtaken(seat))) or (policy.shadow and not alert):
            # There is nothing to warn of, or there must be no alert. The call is only written down.
            alerts.add_events(
                connection, [(row, AlertEvent(now, "reached", seat.agent, call.note))]
            )
            return
        if alert is None:
            alert = _new_alert(installation, row, probability)
            alert.by_hand, alert.status, alert.result = True, "resolved", "dismissed"
            alerts.add(connection, [Raised(alert)])
        changes: list[Change] = [(alert, alert.catch_up(now))]
        customer = Customer.of(connection, policy, alert)
        customer.must_be_free_for(seat, now)
        changes += results.apply(customer, [], seat, call, policy, now)
        record(installation, connection, changes)


def _probability(installation: Installation, order_id: str) -> float:
    """As things stand. It is worked out before the write lock is taken."""
    with installation.database.read() as connection:
        row = orders.find(connection, order_id)
    found = outlook.of_order(installation, row)
    return found.late_probability if found else row.late_probability or 0.0


def _new_alert(installation: Installation, row: Any, probability: float) -> Alert:
    order = stored_orders.order_of(row)
    order.moved_promise = row.moved_promise
    return raising.new_alert(order, probability, installation.policy, times.now())


def _is_last_note(connection: Connection, order_id: str, note: str | None) -> bool:
    notes = [event.note for event in alerts.history(connection, order_id) if event.note]
    return not note or notes[-1:] == [note]
