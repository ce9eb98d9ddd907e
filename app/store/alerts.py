"""The call queue."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, Select, func, select, text, tuple_, update

from app.domain.alerts import IN_QUEUE, Alert, Event, Status
from app.domain.period import Period
from app.domain.times import Instant
from app.store import bulk, tables
from app.store.periods import within
from app.store.tables import alert_events, alerts, orders

Sort: TypeAlias = Literal[
    "created_at", "-created_at", "updated_at", "promised_at", "expected_saving"
]

_COLUMNS = tuple(field.name for field in fields(Alert))
_values = attrgetter(*_COLUMNS)
_SELECT = select(*alerts.c[*_COLUMNS])
_IN_QUEUE = text(tables.IN_QUEUE)
# Each sort's key, and whether it descends. Ids rise in the order in which alerts were created.
_SORTS: dict[Sort, tuple[ColumnElement[Any], bool]] = {
    "created_at": (alerts.c.id, False),
    "-created_at": (alerts.c.id, True),
    "updated_at": (alerts.c.updated_at, False),
    "promised_at": (func.coalesce(alerts.c.promised_at, Period().end), False),
    "expected_saving": (alerts.c.expected_saving, True),
}


class Raised(NamedTuple):
    alert: Alert
    phone: str | None
    features: bytes


class Listed(NamedTuple):
    alert: Alert
    contact: str | None
    position: tuple[float, int]


@dataclass(frozen=True)
class Search:
    status: Status | None = None
    order_id: str | None = None
    phone: str | None = None
    period: Period = Period()  # noqa: RUF009
    updated_since: Instant | None = None
    agent: str | None = None


def add(connection: Connection, raised: Sequence[Raised]) -> None:
    rows = [(*_values(alert), phone, features) for alert, phone, features in raised]
    bulk.append(connection, alerts, (*_COLUMNS, "phone", "features"), rows)


def save(connection: Connection, changes: Sequence[tuple[Alert, Event]]) -> None:
    changing = _COLUMNS[_COLUMNS.index("promised_at") :]
    rows = [
        {"key": alert.order_id} | {name: getattr(alert, name) for name in changing}
        for alert, _ in changes
    ]
    bulk.update_by_order_id(connection, alerts, rows)
    add_events(connection, changes)


def add_events(connection: Connection, changes: Sequence[tuple[Alert, Event]]) -> None:
    events = [(alert.order_id, e.at, e.action, e.agent, e.note) for alert, e in changes]
    bulk.append(connection, alert_events, ("order_id", "at", "action", "agent", "note"), events)


def set_phone(connection: Connection, order_id: str, phone: str | None) -> None:
    connection.execute(update(alerts).where(alerts.c.order_id == order_id).values(phone=phone))


def of_orders(connection: Connection, order_ids: Sequence[str]) -> list[Alert]:
    return [Alert(*row) for row in bulk.by_order_id(connection, alerts, _COLUMNS, order_ids)]


def features(connection: Connection, order_id: str) -> bytes:
    return bytes(bulk.by_order_id(connection, alerts, ["features"], [order_id])[0].features)


def history(connection: Connection, order_id: str) -> list[Event]:
    columns = ["id", "at", "action", "agent", "note"]
    rows = bulk.by_order_id(connection, alert_events, columns, [order_id])
    return [Event(*row[1:]) for row in sorted(rows)]


def next_best(connection: Connection, now: Instant) -> Alert | None:
    ready = (
        alerts.c.status == "open",
        func.coalesce(alerts.c.retry_at, 0) <= now,
        func.coalesce(alerts.c.promised_at, now) >= now,
    )
    query = _SELECT.where(_IN_QUEUE, *ready).order_by(alerts.c.expected_saving.desc())
    return next(iter(_alerts(connection, query.limit(1))), None)


def overtaken_by_time(connection: Connection, now: Instant, limit: int) -> list[Alert]:
    """Those whose lease has run out or whose promise has passed."""
    unleased = _SELECT.where(alerts.c.lease_expires_at <= now).limit(limit)
    expired = _SELECT.where(_IN_QUEUE, alerts.c.promised_at < now).limit(limit)
    found = _alerts(connection, unleased) + _alerts(connection, expired)
    return list({alert.order_id: alert for alert in found}.values())


def page(
    connection: Connection, search: Search, sort: Sort, after: tuple[float, int] | None, limit: int
) -> list[Listed]:
    key, descending = _SORTS[sort]
    conditions = _conditions(search)
    if key is alerts.c.id and conditions and search.status not in ("resolved", "closed"):
        # Few rows match, so the planner must find them by their index, not walk all ids in order.
        key = key + 0
    if after is not None:
        position, last = tuple_(key, alerts.c.id), tuple_(*after)
        conditions += (
            [key <= after[0], position < last] if descending else [key >= after[0], position > last]
        )
    order = [column.desc() if descending else column for column in (key, alerts.c.id)]
    contact = select(orders.c.contact).where(orders.c.order_id == alerts.c.order_id)
    chosen = select(alerts.c.id).where(*conditions).order_by(*order).limit(limit)
    query = _SELECT.add_columns(contact.scalar_subquery(), key.label("key"), alerts.c.id)
    rows = connection.execute(query.where(alerts.c.id.in_(chosen.correlate(None))).order_by(*order))
    return [Listed(Alert(*row[:-3]), row[-3], (row[-2], row[-1])) for row in rows]


def count_raised(connection: Connection, period: Period, after_id: int) -> tuple[int, int]:
    """How many of the period's orders were alerted since that alert, and the latest alert's id."""
    # The first count is by the index on time; a later one walks only the few new ids.
    time = alerts.c.ordered_at + 0 if after_id else alerts.c.ordered_at
    new = (alerts.c.id > after_id,) if after_id else ()
    count = select(func.count()).select_from(alerts).where(within(time, period), *new)
    last = select(func.coalesce(func.max(alerts.c.id), 0))
    raised, last_id = connection.execute(
        select(count.scalar_subquery(), last.scalar_subquery())
    ).one()
    return raised, last_id


def queue_depth(connection: Connection) -> dict[Status, tuple[int, Instant]]:
    """For each status in the queue: how many alerts, and when the oldest was created."""
    query = select(alerts.c.status, func.count(), func.min(alerts.c.created_at)).where(_IN_QUEUE)
    rows = connection.execute(query.group_by(alerts.c.status))
    return {status: (count, oldest) for status, count, oldest in rows}


def _conditions(search: Search) -> list[Any]:
    equal = {name: getattr(search, name) for name in ("status", "order_id", "phone", "agent")}
    conditions: list[Any] = [
        alerts.c[name] == value for name, value in equal.items() if value is not None
    ]
    if search.status in IN_QUEUE:
        conditions.append(_IN_QUEUE)
    if not search.period.is_everything:
        conditions.append(within(alerts.c.ordered_at, search.period))
    if search.updated_since is not None:
        conditions.append(alerts.c.updated_at >= search.updated_since)
    return conditions


def _alerts(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Alert]:
    return [Alert(*row) for row in connection.execute(query)]
