"""What an agent has in front of them: their call, the queue, and any order that they look up."""

from dataclasses import dataclass
from itertools import islice

import orjson

from app.domain import call_times, times
from app.domain.alerts import Alert
from app.domain.calls import AlertEvent, Seat, undoable
from app.domain.labels import Labels
from app.domain.phones import Phone, country_of, phones_of
from app.domain.reasons import Reason
from app.domain.times import Instant
from app.services.calls import explaining, labels, orders, queue, upkeep
from app.services.calls.alerts import ListedAlert, with_contacts
from app.services.calls.customers import Customer
from app.services.calls.orders import StoredOrder
from app.services.shared.installation import Installation
from app.store import alerts
from app.store import orders as stored_orders

_SHOWN, _CALL_BACKS_SHOWN = 8, 4


@dataclass(frozen=True)
class Waiting:
    count: int
    being_called: int
    ready: list[ListedAlert]
    """In the order in which they are offered."""
    call_backs: list[ListedAlert]
    """The next that are not yet due."""
    opens_at: Instant | None
    """None during calling hours."""


@dataclass(frozen=True)
class Case:
    """All that a screen shows of one order."""

    order: StoredOrder
    alert: Alert | None
    related: list[StoredOrder]
    more_related: list[str]
    raised_by: Instant
    """When the newest of the related alerts was raised."""
    phones: list[Phone]
    reasons: list[Reason]
    labels: Labels
    is_mine: bool
    held_by: str | None
    """The other agent who has this customer."""


@dataclass(frozen=True)
class Receipt:
    """The last thing that an agent did to an order."""

    order_id: str
    customer: str | None
    event: AlertEvent
    also: list[str]
    """The related orders that the result covered."""
    offered_at: Instant | None
    can_undo: bool


def receipt(installation: Installation, order_id: str, seat: Seat) -> Receipt | None:
    with installation.database.read() as connection:
        history = alerts.history(connection, order_id)
        event = next((each for each in reversed(history) if each.agent == seat.agent), None)
        if event is None:
            return None
        alert = alerts.of_order(connection, order_id)
        contact = stored_orders.contacts(connection, [order_id]).get(order_id, {})
        touched = sorted(orjson.loads(event.before or "{}").keys() - {order_id})
        covered = [
            other
            for other in touched
            if any(
                (e.at, e.action) == (event.at, event.action)
                for e in alerts.history(connection, other)
            )
        ]
    again = alert and alert.status == "open" and event.before and alert.retry_at
    offered_at = call_times.first_chance(again, installation.policy) if again else None
    can_undo = undoable(history, seat) is event
    return Receipt(order_id, contact.get("name"), event, covered, offered_at, can_undo)


def held_by(installation: Installation, seat: Seat) -> str | None:
    """Of the orders whose call the agent holds, the one that was taken last."""
    with installation.database.read() as connection:
        held = queue.held_by(connection, seat, times.now())
        taken = {
            alert.order_id: [
                event.at
                for event in alerts.history(connection, alert.order_id)
                if event.action in ("claimed", "renewed", "undone")
            ][-1:]
            for alert in held
        }
    return max(taken, key=taken.__getitem__, default=None)


def waiting(installation: Installation) -> Waiting:
    upkeep.catch_up_to_read(installation)
    now = times.now()
    with installation.database.read() as connection:
        counts = {status: count for status, (count, _) in alerts.queue_depth(connection).items()}
        ready = with_contacts(connection, list(islice(alerts.ready(connection, now), _SHOWN)))
        coming = with_contacts(
            connection, alerts.coming_call_backs(connection, now, _CALL_BACKS_SHOWN)
        )
    opens_at = call_times.first_chance(now, installation.policy)
    return Waiting(
        counts.get("open", 0),
        counts.get("claimed", 0),
        ready,
        coming,
        opens_at if opens_at > now else None,
    )


def case_of(installation: Installation, order_id: str, seat: Seat) -> Case:
    upkeep.catch_up_to_read(installation)
    policy, now, named = installation.policy, times.now(), labels.current(installation)
    with installation.database.read() as connection:
        row, alert = orders.find(connection, order_id), alerts.of_order(connection, order_id)
        customer = Customer.of(connection, policy, alert) if alert else None
    order = orders.described(installation, row, alert, named)
    related = customer.related if customer else []
    held = customer.held_against(seat, now) if customer else None
    return Case(
        order=order,
        alert=alert,
        related=[orders.look_up(installation, each.order_id) for each in related[:_SHOWN]],
        more_related=[each.order_id for each in related[_SHOWN:]],
        raised_by=max((each.created_at for each in related), default=1),
        phones=phones_of(order.contact, country_of(policy)),
        reasons=explaining.reasons(installation, row, alert, named) if alert else [],
        labels=named,
        is_mine=bool(alert and alert.is_held_by(seat, now)),
        held_by=held.agent if held else None,
    )
