"""What an agent has in front of them: their call, the queue, and a search for who rings in."""

from contextlib import suppress
from dataclasses import dataclass

from app.domain import text
from app.errors import NotFound
from app.services.calls import alerts, orders
from app.services.calls.alerts import AlertInFull, AlertQuery, ListedAlert
from app.services.calls.orders import StoredOrder
from app.services.shared.installation import Installation
from app.store.alerts import queue_depth

_SHOWN = 8


@dataclass(frozen=True)
class Waiting:
    count: int
    being_called: int
    first: list[ListedAlert]


def held_by(installation: Installation, agent: str) -> AlertInFull | None:
    """Of the alerts that the agent holds, the one taken last."""
    held = alerts.search(installation, AlertQuery(status="claimed", agent=agent)).items
    latest = max(held, key=lambda alert: alert.updated_at, default=None)
    return alert_of(installation, latest.order_id) if latest else None


def waiting(installation: Installation) -> Waiting:
    first = alerts.search(
        installation, AlertQuery(status="open", sort="expected_saving", limit=_SHOWN)
    )
    with installation.database.read() as connection:
        counts = {status: count for status, (count, _) in queue_depth(connection).items()}
    return Waiting(counts.get("open", 0), counts.get("claimed", 0), first.items)


def order_named(installation: Installation, words: str) -> StoredOrder | None:
    """Agents type what they hear, so an id in capitals is also found from small letters."""
    for spelling in dict.fromkeys([words, words.upper()]):
        with suppress(NotFound):
            return orders.look_up(installation, text.order_id(spelling))
    return None


def alerts_of_phone(installation: Installation, phone: str) -> list[ListedAlert]:
    return alerts.search(installation, AlertQuery(phone=phone, sort="-created_at")).items


def alert_of(installation: Installation, order_id: str) -> AlertInFull | None:
    with suppress(NotFound):
        return alerts.look_up(installation, order_id)
    return None
