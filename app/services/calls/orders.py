"""One stored order: looking it up, and amending it."""

from dataclasses import replace
from typing import Any, Self

import orjson
from pydantic import BaseModel, Field, StrictBool
from sqlalchemy import Connection

from app.domain import script, times
from app.domain.alerts import Alert
from app.domain.calls import AlertEvent
from app.domain.contacts import contact_details, customer_detail
from app.domain.labels import Labels
from app.domain.outcomes import Outcome
from app.domain.outlook import Outlook
from app.domain.phones import country_of, phones_of
from app.domain.script import Line
from app.domain.times import Timestamp
from app.errors import BadInput, Conflict, NotFound, TooLarge
from app.services.calls import explaining, labels
from app.services.calls.finding import is_overdue
from app.services.checkout.retries import as_answer
from app.services.shared.alert_log import record
from app.services.shared.installation import Installation
from app.services.shared.order_schema import MOST_BYTES, Contact, Time
from app.services.watching import watcher
from app.services.watching.events import TrackingEvent
from app.services.watching.progress import FinalDecision, progress_of
from app.store import alerts, orders, phones


class Amendment(BaseModel, extra="forbid"):
    contact: Contact | None = Field(default=None, description="Merged; null removes a detail")
    promised_at: Time | None = None
    at_customer_request: StrictBool = Field(
        default=False, description="The customer moved the promise, so the order is left out"
    )


class OrderOutcome(BaseModel):
    delivered_at: Timestamp | None
    cancelled_at: Timestamp | None


class StoredOrder(BaseModel):
    order_id: str
    ordered_at: Timestamp
    promised_at: Timestamp | None = Field(description="As it stands now")
    first_promised_at: Timestamp | None = Field(description="What lateness is judged by")
    moved_at_customer_request: bool
    order: dict[str, Any] = Field(description="As it was sent")
    contact: dict[str, Any] | None
    decision: dict[str, Any] | None = Field(description="Null for an order of an imported history")
    outcome: OrderOutcome | None
    costs: dict[str, float] | None = Field(description="Its own prices")
    events: list[TrackingEvent]
    outlook: Outlook | None = Field(description="Null once the order has ended")
    final_decision: FinalDecision | None = Field(
        description="Null while the order waits for it, and for one that ended first"
    )
    overdue: bool = Field(description="Its promise has passed, and it has no outcome")
    history: list[AlertEvent] = Field(description="Agents' calls and notes, oldest first")
    script: str = Field(description="What an agent can say to the customer, in English")
    lines: list[Line] = Field(exclude=True)

    def without_personal_details(self) -> Self:
        history = [replace(event, note=None) for event in self.history]
        return self.model_copy(update={"contact": None, "history": history})


def look_up(installation: Installation, order_id: str) -> StoredOrder:
    with installation.database.read() as connection:
        row, alert = find(connection, order_id), alerts.of_order(connection, order_id)
    return described(installation, row, alert, labels.current(installation))


def described(
    installation: Installation, row: Any, alert: Alert | None, named: Labels
) -> StoredOrder:
    with installation.database.read() as connection:
        history = alerts.history(connection, row.order_id)
    if alert:
        earlier = sum(event.at < alert.created_at for event in history)
        history.insert(earlier, AlertEvent(alert.created_at, "created"))
    progress, is_alerted = progress_of(installation, row), bool(alert and alert.is_live)
    lines = explaining.to_say(installation, row, progress, named, alerted=is_alerted)
    outcome = OrderOutcome(delivered_at=row.delivered_at, cancelled_at=row.cancelled_at)
    return StoredOrder(
        order_id=row.order_id,
        ordered_at=row.ordered_at,
        promised_at=row.moved_promise or row.promised_at,
        first_promised_at=row.promised_at,
        moved_at_customer_request=row.moved_by_customer_at is not None,
        order=as_sent(row),
        contact=orjson.loads(row.contact or "null"),
        decision=as_answer(orders.decision_of(row)) if row.decided_at else None,
        outcome=outcome if Outcome.of(row).ending else None,
        costs=orders.prices_of(row),
        overdue=is_overdue(row),
        history=history,
        script=script.in_english(lines, installation.policy.timezone),
        lines=lines,
        **vars(progress),
    )


def as_sent(row: Any) -> dict[str, Any]:
    return {"order_id": row.order_id, **orjson.loads(row.fields)}


def amend(installation: Installation, order_id: str, amendment: Amendment, *, by: str) -> None:
    """The decision stands, and lateness is still judged by the first promise."""
    if amendment.at_customer_request and amendment.promised_at is None:
        raise BadInput.at("promised_at", "Field required with at_customer_request")
    with installation.database.write() as connection:
        row = find(connection, order_id)
        if row.decided_at is None:
            raise Conflict("This order is imported history. Only live orders can be amended.")
        if amendment.promised_at is not None:
            promise = _read_promise(installation, amendment.promised_at, row)
            _move_promise(installation, connection, row, promise, amendment.at_customer_request, by)
        if amendment.contact is not None:
            _correct_contact(installation, connection, row, amendment.contact, by)


def _move_promise(
    installation: Installation,
    connection: Connection,
    row: Any,
    promise: times.Instant,
    at_customer_request: bool,
    by: str,
) -> None:
    now = times.now()
    moved_at = row.moved_by_customer_at or (now if at_customer_request else None)
    orders.amend(connection, row.order_id, moved_promise=promise, moved_by_customer_at=moved_at)
    watcher.follow_moved_promise(installation, connection, row.order_id)
    alert = alerts.of_order(connection, row.order_id)
    if alert and (promise != alert.promised_at or moved_at != row.moved_by_customer_at):
        ended = Outcome.of(row).ending is not None
        event = alert.move_promise(promise, by, now, ended=ended, by_customer=moved_at is not None)
        record(installation, connection, [(alert, event)])


def _correct_contact(
    installation: Installation, connection: Connection, row: Any, sent: dict[str, Any], by: str
) -> None:
    order, country = orders.order_of(row), country_of(installation.policy)
    old, order.contact = order.contact, _merged(order.contact or {}, sent)
    if order.contact == old:
        return
    orders.amend(connection, order.order_id, contact=orders.as_json(order.contact))
    phones.remove(connection, [order.order_id])
    phones.add(connection, [order])
    if alert := alerts.of_order(connection, order.order_id):
        alerts.forget_held_with(connection, order.order_id)
        tried = {phone.key for phone in phones_of(old, country)}
        is_new = any(phone.key not in tried for phone in phones_of(order.contact, country))
        is_wanted = not (Outcome.of(row).ending or alert.reached_at)
        event = alert.correct_contact(by, times.now(), worth_trying=is_new and is_wanted)
        record(installation, connection, [(alert, event)])


def find(connection: Connection, order_id: str) -> Any:
    if row := orders.get(connection, order_id):
        return row
    raise NotFound(f"There is no order {order_id!r}. Check the id; letter case matters.")


def _merged(stored: dict[str, Any], sent: dict[str, Any]) -> dict[str, Any] | None:
    replaced = {key for name in sent for key in (name, customer_detail(name))}
    details = contact_details(sent, {n: old for n, old in stored.items() if n not in replaced})
    if len(orjson.dumps(details)) > MOST_BYTES:
        raise TooLarge(f"An order's contact details may be at most {MOST_BYTES // 1024} KiB.")
    return details or None


def _read_promise(installation: Installation, sent: str, row: Any) -> times.Instant:
    zone = installation.policy.timezone
    first = row.promised_at
    was_a_date = first is not None and times.is_day_end(first, zone)
    with BadInput.naming("promised_at"):
        return times.parse_promise(sent, zone, row.ordered_at, midnight_is_date=was_a_date)
