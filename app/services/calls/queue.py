"""Handing alerts out to agents, and taking them back."""

from collections.abc import Mapping

from sqlalchemy import Connection

from app.domain import times
from app.domain.alerts import Alert
from app.domain.calls import Seat
from app.domain.outcomes import Outcome
from app.domain.times import MINUTE, Instant
from app.errors import NotFound
from app.services.calls import upkeep
from app.services.calls.customers import Customer
from app.services.shared.alert_log import Change, record
from app.services.shared.installation import Installation
from app.store import alerts

_NOT_OFFERED_AGAIN = 15 * MINUTE
"""How long an agent is spared a customer whom they gave back."""


def claim_next(installation: Installation, seat: Seat) -> Alert | None:
    """A call-back that is due, or else the highest expected saving. None outside calling hours."""
    policy = installation.policy
    if policy.hours and not policy.hours.is_open(times.now()):
        return None
    upkeep.catch_up(installation, turns=1)
    with installation.database.write() as connection:
        now, chosen = times.now(), None
        changes: list[Change] = []
        passed: dict[str, str | None] = {}
        for alert in alerts.ready(connection, now, seat.agent):
            if alert.order_id in passed:
                continue
            customer = Customer.of(connection, policy, alert)
            held = customer.held_against(seat, now)
            if held or _gave_back(connection, customer, seat, now):
                passed |= dict.fromkeys(customer.order_ids, held.order_id if held else None)
                continue
            # The customer may have been tried just before this alert was raised.
            others = () if alert.by_hand else customer.related
            if waits := [event for each in others if (event := alert.wait_with(each, policy, now))]:
                changes.append((alert, waits[-1]))
                continue
            changes.append((chosen := alert, alert.claim(seat, policy, now)))
            break
        alerts.set_held_with(connection, {one: held for one, held in passed.items() if held})
        record(installation, connection, changes)
    return chosen


def claim(installation: Installation, order_id: str, seat: Seat) -> Alert:
    """An agent may choose a call at any hour, and before its time."""
    policy = installation.policy
    with installation.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        lapsed = alert.catch_up(now)
        Customer.of(connection, policy, alert).must_be_free_for(seat, now)
        record(installation, connection, [(alert, lapsed), (alert, alert.claim(seat, policy, now))])
    return alert


def keep_hold(installation: Installation, order_id: str, seat: Seat) -> None:
    """Extends the lease once a third of it has passed. This is no event in the alert's history."""
    policy = installation.policy

    def is_due(alert: Alert, now: Instant) -> bool:
        left = (alert.held_until or 0) - now
        return alert.is_held_by(seat, now) and left < policy.lease_minutes * MINUTE * 2 / 3

    with installation.database.read() as connection:
        if not is_due(find(connection, order_id), times.now()):
            return
    with installation.database.write() as connection:
        if is_due(alert := find(connection, order_id), now := times.now()):
            alert.extend_hold(policy, now)
            alerts.save(connection, [alert])


def release(
    installation: Installation, order_id: str, seat: Seat, note: str | None = None
) -> Alert:
    with installation.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        lapsed, released = alert.catch_up(now), alert.release(seat, now, note=note or None)
        record(installation, connection, [(alert, lapsed), (alert, released)])
    return alert


def leave(installation: Installation, seat: Seat) -> None:
    """Gives back everything that the agent holds."""
    with installation.database.write() as connection:
        now = times.now()
        held = held_by(connection, seat, now)
        changes = [(alert, alert.release(seat, now, action="agent_left")) for alert in held]
        record(installation, connection, changes)


def held_by(connection: Connection, seat: Seat, now: Instant) -> list[Alert]:
    named = alerts.held_by(connection, seat.agent, now)
    return [alert for alert in named if alert.is_held_by(seat, now)]


def apply_outcomes(
    installation: Installation, connection: Connection, outcomes: Mapping[str, Outcome]
) -> None:
    """Close or reopen the alerts of these orders."""
    now, theirs = times.now(), alerts.of_orders(connection, list(outcomes))
    changes = [(alert, alert.apply_outcome(outcomes[alert.order_id], now)) for alert in theirs]
    record(installation, connection, changes)


def find(connection: Connection, order_id: str) -> Alert:
    if alert := alerts.of_order(connection, order_id):
        return alert
    raise NotFound(f"Order {order_id!r} has no alert. GET /orders/{{order_id}} shows its decision.")


def _gave_back(connection: Connection, customer: Customer, seat: Seat, now: Instant) -> bool:
    return any(
        (event.action, event.agent) == ("released", seat.agent)
        and 0 <= now - event.at < _NOT_OFFERED_AGAIN
        for event in alerts.history(connection, *customer.order_ids)
    )
