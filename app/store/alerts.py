"""The call queue."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    bindparam,
    func,
    literal_column,
    select,
    union,
    update,
)

from app.domain.alerts import IN_QUEUE, Alert, AlertEvent, Status
from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables import calls
from app.store.tables.calls import alert_events, alerts

COLUMNS = tuple(field.name for field in fields(Alert))
_values = attrgetter(*COLUMNS)
_SELECT = select(*alerts.c[*COLUMNS])
_IN_QUEUE = alerts.c.status.in_(IN_QUEUE)
DEADLINE = literal_column(calls.DEADLINE, BigInteger)

# Every call to the queue runs this query, and building it would take longer than that.
_NOW, _LEASE = bindparam("now", type_=BigInteger), alerts.c.lease_expires_at
# In the order of an index: asked for just any few, PostgreSQL reads the table from its start.
_UNLEASED = _SELECT.where(_LEASE <= _NOW).order_by(_LEASE)
_EXPIRED = _SELECT.where(_IN_QUEUE, DEADLINE < _NOW).order_by(alerts.c.status, DEADLINE)
_OVERTAKEN = union(
    *(select(query.limit(bindparam("limit")).subquery()) for query in (_UNLEASED, _EXPIRED))
)


class Raised(NamedTuple):
    alert: Alert
    phone: str | None
    features: bytes


def named(alert: Alert, columns: Sequence[str] = COLUMNS) -> dict[str, Any]:
    """`asdict` would copy each value, and take most of a listing's time."""
    return {name: getattr(alert, name) for name in columns}


def add(connection: Connection, raised: Sequence[Raised]) -> None:
    rows = [(*_values(alert), phone, features) for alert, phone, features in raised]
    bulk.append(connection, alerts, (*COLUMNS, "phone", "features"), rows)


def save(connection: Connection, changes: Sequence[tuple[Alert, AlertEvent]]) -> None:
    changing = COLUMNS[COLUMNS.index("promised_at") :]
    rows = [named(alert, ("order_id", *changing)) for alert, _ in changes]
    bulk.update_by_order_id(connection, alerts, rows)
    add_events(connection, changes)


def add_events(connection: Connection, changes: Sequence[tuple[Alert, AlertEvent]]) -> None:
    columns = ("order_id", "ordered_at", "at", "action", "agent", "note")
    events = [(a.order_id, a.ordered_at, e.at, e.action, e.agent, e.note) for a, e in changes]
    bulk.append(connection, alert_events, columns, events)


def set_phone(connection: Connection, order_id: str, phone: str | None) -> None:
    connection.execute(update(alerts).where(alerts.c.order_id == order_id).values(phone=phone))


def of_orders(connection: Connection, order_ids: Sequence[str]) -> list[Alert]:
    return [Alert(*row) for row in bulk.by_order_id(connection, alerts, COLUMNS, order_ids)]


def features(connection: Connection, order_id: str) -> bytes:
    return bytes(bulk.by_order_id(connection, alerts, ["features"], [order_id])[0].features)


def history(connection: Connection, order_id: str) -> list[AlertEvent]:
    columns = ["id", "at", "action", "agent", "note"]
    rows = bulk.by_order_id(connection, alert_events, columns, [order_id])
    return [AlertEvent(*row[1:]) for row in sorted(rows)]


def next_best(connection: Connection, now: Instant) -> Alert | None:
    ready = (
        alerts.c.status == "open",
        func.coalesce(alerts.c.retry_at, 0) <= now,
        func.coalesce(alerts.c.promised_at, now) >= now,
    )
    query = _SELECT.where(*ready).order_by(alerts.c.expected_saving.desc())
    row = connection.execute(query.limit(1)).first()
    return Alert(*row) if row else None


def overtaken_by_time(connection: Connection, now: Instant, limit: int) -> list[Alert]:
    """Those whose lease has run out or whose promise has passed."""
    return [Alert(*row) for row in connection.execute(_OVERTAKEN, {"now": now, "limit": limit})]


def queue_depth(connection: Connection) -> dict[Status, tuple[int, Instant]]:
    """For each status in the queue: how many alerts, and when the oldest was created."""
    query = select(alerts.c.status, func.count(), func.min(alerts.c.created_at)).where(_IN_QUEUE)
    rows = connection.execute(query.group_by(alerts.c.status))
    return {status: (count, oldest) for status, count, oldest in rows}
