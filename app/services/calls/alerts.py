"""Listing alerts, and showing one with all that an agent needs for the call."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection

from app.domain import text, times
from app.domain.alerts import Alert, Status
from app.domain.calls import AlertEvent
from app.domain.outlook import Outlook
from app.domain.period import Period
from app.domain.phones import country_of
from app.domain.reasons import Reason
from app.domain.text import Name
from app.errors import BadInput
from app.services.calls import explaining, finding, labels, orders, queue, upkeep
from app.services.calls.customers import Customer
from app.services.shared.installation import Installation
from app.services.watching.events import TrackingEvent
from app.services.watching.progress import FinalDecision
from app.store import alert_pages, alerts
from app.store import orders as stored_orders
from app.store.alert_pages import Position, Search, Sort

_Whole = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
_CURSOR = TypeAdapter(tuple[Sort, _Whole | Annotated[float, Field(allow_inf_nan=False)], _Whole])


class AlertQuery(BaseModel, extra="forbid", validate_by_name=True):
    status: Status | None = None
    order_id: Name | None = None
    phone: Name | None = Field(default=None, description="In any usual spelling")
    agent: Name | None = None
    start: str | None = Field(default=None, alias="from", description="Of ordered_at")
    end: str | None = Field(default=None, alias="to", description="A date includes its day")
    updated_since: str | None = None
    sort: Sort = Field(default="created_at", description="expected_saving is highest first")
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: str | None = None


@dataclass(slots=True)
class ListedAlert(Alert):
    contact: dict[str, Any] | None = None


@dataclass(slots=True, kw_only=True)
class AlertInFull(ListedAlert):
    order: dict[str, Any]
    reasons: list[Reason]
    history: list[AlertEvent]
    events: list[TrackingEvent]
    outlook: Outlook | None
    final_decision: FinalDecision | None
    related: Annotated[list[str], Field(description="The same customer's other live alerts")]
    script: Annotated[str, Field(description="What to say to the customer, in English")]


@dataclass
class AlertPage:
    items: list[ListedAlert]
    next_cursor: str | None


def search(installation: Installation, query: AlertQuery) -> AlertPage:
    upkeep.catch_up_to_read(installation)
    zone = installation.policy.timezone
    with BadInput.naming("updated_since"):
        since = times.parse_time(query.updated_since, zone) if query.updated_since else None
    phone = finding.typed_phone(installation, query.phone) if query.phone else None
    if query.phone and not phone:
        return AlertPage([], None)
    wanted = Search(
        status=query.status,
        order_id=query.order_id and text.order_id(query.order_id),
        phone_tail=phone.tail if phone else None,
        agent=query.agent,
        period=Period.parse(query.start, query.end, zone),
        updated_since=since,
    )
    country, after = country_of(installation.policy), _position(query)
    items: list[ListedAlert] = []
    with installation.database.read() as connection:
        while room := query.limit - len(items):
            found = alert_pages.page(connection, wanted, query.sort, after, room + 1)
            for alert, stored, _ in found[:room]:
                contact = orjson.loads(stored or "null")
                # The index also holds other numbers that end in the same digits.
                if not phone or finding.has_phone(contact, phone, country):
                    items.append(ListedAlert(**alerts.named(alert), contact=contact))
            if len(found) <= room:
                return AlertPage(items, None)
            after = found[room - 1].position
    cursor = urlsafe_b64encode(orjson.dumps([query.sort, *(after or ())]))
    return AlertPage(items, cursor.decode().rstrip("="))


def with_contacts(connection: Connection, some: list[Alert]) -> list[ListedAlert]:
    contacts = stored_orders.contacts(connection, [alert.order_id for alert in some])
    return [ListedAlert(**alerts.named(a), contact=contacts.get(a.order_id)) for a in some]


def look_up(installation: Installation, order_id: str) -> AlertInFull:
    upkeep.catch_up_to_read(installation)
    with installation.database.read() as connection:
        alert = queue.find(connection, order_id)
    return in_full(installation, alert)


def in_full(installation: Installation, alert: Alert) -> AlertInFull:
    with installation.database.read() as connection:
        row = orders.find(connection, alert.order_id)
        customer = Customer.of(connection, installation.policy, alert)
    named = labels.current(installation)
    order = orders.described(installation, row, alert, named)
    shared = ("contact", "order", "history", "events", "outlook", "final_decision", "script")
    return AlertInFull(
        **alerts.named(alert),
        **{name: getattr(order, name) for name in shared},
        reasons=explaining.reasons(installation, row, alert, named),
        related=[each.order_id for each in customer.related],
    )


def _position(query: AlertQuery) -> Position | None:
    if not query.cursor:
        return None
    try:
        sort, key, last_id = _CURSOR.validate_json(urlsafe_b64decode(query.cursor + "=="))
    except ValueError:
        raise BadInput.at("cursor", "is not a next_cursor of this service") from None
    if sort != query.sort:
        raise BadInput.at("cursor", f"belongs to a listing with sort={sort}")
    return key, last_id
