"""Finding the orders of a customer who rings in, from what the agent has typed."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection

from app.domain import text, times
from app.domain.alerts import Alert
from app.domain.outcomes import Outcome
from app.domain.phones import Phone, country_of, phones_in, phones_of
from app.domain.text import STORABLE, Name
from app.domain.times import Timestamp
from app.errors import BadInput
from app.services.shared.installation import Installation
from app.store import alerts, orders, phones, watches
from app.store.phones import Place

PAGE = 50

_CURSOR = TypeAdapter(
    tuple[Annotated[int, Field(ge=0, lt=2**63)], Annotated[str, Field(pattern=STORABLE)]]
)
# Other numbers may end in the same digits. If they fill this many pages, the page stays short.
_MOST_TRIES = 10


class OrderSearch(BaseModel, extra="forbid"):
    query: Name = Field(description="An order's id or a phone number, in any usual spelling")
    limit: int = Field(default=PAGE, ge=1, le=1000)
    cursor: str | None = None


@dataclass
class FoundOrder:
    order_id: str
    ordered_at: Timestamp
    promised_at: Timestamp | None
    delivered_at: Timestamp | None
    cancelled_at: Timestamp | None
    overdue: Annotated[bool, Field(description="Its promise has passed, and it has no outcome")]
    late_probability: Annotated[float | None, Field(description="Of its latest decision")]
    contact: dict[str, Any] | None
    alert: Alert | None


@dataclass
class FoundOrders:
    items: list[FoundOrder]
    next_cursor: str | None = None


def search(installation: Installation, wanted: OrderSearch) -> FoundOrders:
    phone = typed_phone(installation, wanted.query)
    return by_id_and_phone(installation, wanted.query, phone, wanted.cursor, wanted.limit)


def by_id_and_phone(
    installation: Installation,
    typed_id: str | None,
    phone: Phone | None,
    cursor: str | None,
    limit: int = PAGE,
) -> FoundOrders:
    """The orders with that id come first, and then those with that number, newest first."""
    named = by_id(installation, typed_id) if typed_id and not cursor else []
    found = _by_phone(installation, phone, cursor, limit) if phone else FoundOrders([])
    known = {each.order_id for each in named}
    found.items = [*named, *(each for each in found.items if each.order_id not in known)]
    return found


def owner_of_number(
    installation: Installation, typed: str, found: list[FoundOrder]
) -> tuple[str, int] | None:
    """An order that has the typed number, and which of its numbers that is. See `number_of`."""
    wanted, country = typed_phone(installation, typed), country_of(installation.policy)
    for order in found if wanted else ():
        for place, phone in enumerate(phones_of(order.contact, country)):
            if wanted and phone.key == wanted.key:
                return order.order_id, place
    return None


def number_of(installation: Installation, order_id: str, place: int) -> Phone | None:
    with installation.database.read() as connection:
        contact = orders.contacts(connection, [order_id]).get(order_id)
    return next(iter(phones_of(contact, country_of(installation.policy))[place:]), None)


def typed_phone(installation: Installation, typed: str) -> Phone | None:
    return next(iter(phones_in(typed, country_of(installation.policy))), None)


def by_id(installation: Installation, typed: str) -> list[FoundOrder]:
    """Agents type what they hear, so letter case and a leading # may differ."""
    exact = text.order_id(typed)
    bare = exact.removeprefix("#").strip()
    cases = (bare, bare.upper(), bare.lower(), bare.title())
    spellings = [exact, *(mark + each for each in cases for mark in ("", "#"))]
    with installation.database.read() as connection:
        return _found(connection, list(dict.fromkeys(spellings)))


def _by_phone(
    installation: Installation, phone: Phone, cursor: str | None, limit: int
) -> FoundOrders:
    country, after = country_of(installation.policy), _place(cursor)
    theirs: list[str] = []
    with installation.database.read() as connection:
        for _ in range(_MOST_TRIES):
            room = limit - len(theirs)
            near = phones.newest(connection, phone.tail, room + 1, after)
            after = near[room - 1] if len(near) > room else None
            order_ids = [each.order_id for each in near[:room]]
            contacts = orders.contacts(connection, order_ids)
            theirs += [id_ for id_ in order_ids if has_phone(contacts.get(id_), phone, country)]
            if not after or len(theirs) == limit:
                break
        items = _found(connection, theirs)
    return FoundOrders(items, after and urlsafe_b64encode(orjson.dumps([*after])).decode())


def has_phone(contact: dict[str, Any] | None, phone: Phone, country: str | None) -> bool:
    return any(each.key == phone.key for each in phones_of(contact, country))


def is_overdue(row: Any) -> bool:
    promise = row.moved_promise or row.promised_at
    return promise is not None and promise < times.now() and not Outcome.of(row).ending


def _found(connection: Connection, order_ids: list[str]) -> list[FoundOrder]:
    rows = orders.summaries(connection, order_ids)
    alerted = {each.order_id: each for each in alerts.of_orders(connection, list(rows))}

    def probability(row: Any) -> float | None:
        is_decided_later = row.watch and row.watch != "waiting"
        later = watches.last_decision(connection, row.order_id) if is_decided_later else None
        return (alerted.get(row.order_id) or later or row).late_probability

    return [
        FoundOrder(
            order_id=row.order_id,
            ordered_at=row.ordered_at,
            promised_at=row.moved_promise or row.promised_at,
            delivered_at=row.delivered_at,
            cancelled_at=row.cancelled_at,
            overdue=is_overdue(row),
            late_probability=probability(row),
            contact=orjson.loads(row.contact or "null"),
            alert=alerted.get(row.order_id),
        )
        for order_id in order_ids
        if (row := rows.get(order_id))
    ]


def _place(cursor: str | None) -> Place | None:
    try:
        return Place(*_CURSOR.validate_json(urlsafe_b64decode(cursor))) if cursor else None
    except ValueError:
        raise BadInput.at("cursor", "is not a next_cursor of this search") from None
