"""One stored order: looking it up, amending it, and erasing its contact details."""

from typing import Any

import orjson
from pydantic import BaseModel, Field, StrictBool
from sqlalchemy import Connection

from app.domain import times
from app.domain.contacts import contact_details, contact_kind
from app.domain.outcomes import Outcome
from app.domain.outlook import Outlook
from app.domain.times import Timestamp
from app.errors import BadInput, Conflict, NotFound, TooLarge
from app.services.calls import queue
from app.services.checkout.decider import phone_of
from app.services.checkout.retries import as_answer
from app.services.shared.installation import Installation
from app.services.shared.order_schema import MOST_BYTES, Contact, Time
from app.services.watching import watcher
from app.services.watching.events import TrackingEvent
from app.services.watching.progress import FinalDecision, progress_of
from app.store import alerts, erasure, orders
from app.store.engine.database import Database

_ERASED_AT_ONCE = 500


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


def look_up(installation: Installation, order_id: str) -> StoredOrder:
    with installation.database.read() as connection:
        row = _find(connection, order_id)
    outcome = OrderOutcome(delivered_at=row.delivered_at, cancelled_at=row.cancelled_at)
    return StoredOrder(
        order_id=order_id,
        ordered_at=row.ordered_at,
        promised_at=row.moved_promise or row.promised_at,
        first_promised_at=row.promised_at,
        moved_at_customer_request=row.moved_by_customer_at is not None,
        order=as_sent(row),
        contact=orjson.loads(row.contact or "null"),
        decision=as_answer(orders.decision_of(row)) if row.decided_at else None,
        outcome=outcome if Outcome.of(row).ending else None,
        costs=orders.prices_of(row),
        **vars(progress_of(installation, row)),
    )


def as_sent(row: Any) -> dict[str, Any]:
    return {"order_id": row.order_id, **orjson.loads(row.fields)}


def amend(installation: Installation, order_id: str, amendment: Amendment, *, by: str) -> None:
    """The decision stands, and lateness is still judged by the first promise."""
    if amendment.at_customer_request and amendment.promised_at is None:
        raise BadInput.at("promised_at", "Field required with at_customer_request")
    with installation.database.write() as connection:
        row, now = _find(connection, order_id), times.now()
        if row.decided_at is None:
            raise Conflict("This order is imported history. Only live orders can be amended.")
        alert = next(iter(alerts.of_orders(connection, [order_id])), None)
        events = []
        if amendment.contact is not None:
            contact = _merged(row.contact, amendment.contact)
            orders.amend(connection, order_id, contact=contact)
            if alert and contact != row.contact:
                alerts.set_phone(
                    connection,
                    order_id,
                    phone_of(orjson.loads(contact or "null"), installation.policy),
                )
                events.append((alert, alert.correct_contact(by, now)))
        if amendment.promised_at is not None:
            promise = _read_promise(installation, amendment.promised_at, row)
            by_customer = row.moved_by_customer_at or (
                now if amendment.at_customer_request else None
            )
            orders.amend(
                connection, order_id, moved_promise=promise, moved_by_customer_at=by_customer
            )
            watcher.follow_moved_promise(installation, connection, order_id)
            if alert and promise != alert.promised_at:
                ended = Outcome.of(row).ending is not None
                events.append((alert, alert.move_promise(promise, by, now, ended=ended)))
        queue.record(installation, connection, events)


def erase_contact(database: Database, order_id: str) -> None:
    with database.write() as connection:
        _find(connection, order_id)
        erasure.erase(connection, [order_id])
    database.forget_old_pages()


def erase_expired_contacts(installation: Installation) -> None:
    cutoff = times.now() - round(installation.policy.contact_retention_days * times.DAY)
    while True:
        with installation.database.read() as connection:
            expired = erasure.ended_before(connection, cutoff, _ERASED_AT_ONCE)
        if not expired:
            return
        with installation.database.write() as connection:
            erasure.erase(connection, expired)
        installation.database.forget_old_pages()


def _find(connection: Connection, order_id: str) -> Any:
    if row := orders.get(connection, order_id):
        return row
    raise NotFound(f"There is no order {order_id!r}. Check the id; letter case matters.")


def _merged(stored: str | None, sent: dict[str, Any]) -> str | None:
    replaced = {key for name in sent for key in (name, contact_kind(name))}
    kept = {name: old for name, old in orjson.loads(stored or "{}").items() if name not in replaced}
    details = contact_details(sent, kept)
    if len(merged := orjson.dumps(details)) > MOST_BYTES:
        raise TooLarge(f"An order's contact details may be at most {MOST_BYTES // 1024} KiB.")
    return merged.decode() if details else None


def _read_promise(installation: Installation, sent: str, row: Any) -> times.Instant:
    zone = installation.policy.timezone
    first = row.promised_at
    was_a_date = first is not None and times.is_day_end(first, zone)
    with BadInput.naming("promised_at"):
        return times.parse_promise(sent, zone, row.ordered_at, midnight_is_date=was_a_date)
