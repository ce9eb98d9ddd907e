"""The call queue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Text,
    bindparam,
    func,
    literal_column,
    select,
    text,
    union,
    update,
)

from app.domain.alerts import IN_QUEUE, Alert, Status
from app.domain.calls import AlertEvent
from app.domain.times import Instant
from app.store.engine import bulk
from app.store.engine.database import run
from app.store.tables import calls
from app.store.tables.calls import alert_events, alerts

COLUMNS = tuple(field.name for field in fields(Alert))
DEADLINE = literal_column(calls.DEADLINE, BigInteger)

_EVENT_COLUMNS = tuple(field.name for field in fields(AlertEvent))
_values, _event_values = attrgetter(*COLUMNS), attrgetter(*_EVENT_COLUMNS)
_SELECT = select(*alerts.c[*COLUMNS])
_IN_QUEUE = alerts.c.status.in_(IN_QUEUE)
_READY_AT_ONCE = 8

# Every call to the queue runs these queries, and building them would take longer than that.
_NOW, _LIMIT = bindparam("now", type_=BigInteger), bindparam("limit", type_=BigInteger)
_HOLDS = (alerts.c.lease_expires_at, alerts.c.wrap_up_until)
_ENDS_AT_PROMISE = alerts.c.call_back_at.is_(None) & ~alerts.c.by_hand
# Each is in the order of an index: asked for just any few, PostgreSQL reads the whole table.
_OVERTAKEN = union(
    *(
        select(query.limit(_LIMIT).subquery())
        for query in (
            *(_SELECT.where(hold <= _NOW).order_by(hold) for hold in _HOLDS),
            _SELECT.where(_IN_QUEUE, DEADLINE < _NOW, _ENDS_AT_PROMISE).order_by(
                alerts.c.status, DEADLINE
            ),
        )
    )
)
_EXPIRED_EARLY = (
    _SELECT.where(text(calls.EXPIRED), alerts.c.promised_at > _NOW)
    .order_by(alerts.c.promised_at)
    .limit(_LIMIT)
)
_IS_DUE = func.coalesce(alerts.c.retry_at, 0) <= _NOW
# Only a live alert has a call-back. One that was tried and missed follows those that were not.
_CALL_BACKS = _SELECT.where(
    alerts.c.call_back_at.between(0, _NOW), _IS_DUE, alerts.c.lease_expires_at.is_(None)
).order_by(alerts.c.retry_at > alerts.c.call_back_at, alerts.c.retry_at, alerts.c.id)
_BY_SAVING = _SELECT.where(
    alerts.c.status == "open",
    _IS_DUE,
    alerts.c.call_back_at.is_(None),
    alerts.c.by_hand | (func.coalesce(alerts.c.promised_at, _NOW) >= _NOW),
).order_by(alerts.c.expected_saving.desc(), alerts.c.id.desc())
_RELATED = alerts.alias("related")
# A scalar query, so that PostgreSQL looks each one up, and keeps to the order of the index.
_HELD_BY_ANOTHER = select(_RELATED.c.id).where(
    _RELATED.c.order_id == alerts.c.held_with,
    func.coalesce(_RELATED.c.lease_expires_at, _RELATED.c.wrap_up_until) > _NOW,
    _RELATED.c.agent + "" != bindparam("agent", type_=Text),
)
_IS_FREE = alerts.c.held_with.is_(None) | _HELD_BY_ANOTHER.scalar_subquery().is_(None)
_READY = [
    query.where(_IS_FREE).limit(_LIMIT).offset(bindparam("skip"))
    for query in (_CALL_BACKS, _BY_SAVING)
]
_HELD = union(
    *(
        _SELECT.where(hold.between(_NOW, 2**62), alerts.c.agent + "" == bindparam("agent"))
        for hold in _HOLDS
    )
)


class Raised(NamedTuple):
    alert: Alert
    features: bytes = b""


def named(alert: Alert, columns: Sequence[str] = COLUMNS) -> dict[str, Any]:
    """`asdict` would copy each value, and take most of a listing's time."""
    return {name: getattr(alert, name) for name in columns}


def add(connection: Connection, raised: Sequence[Raised]) -> None:
    rows = [(*_values(alert), features) for alert, features in raised]
    bulk.append(connection, alerts, (*COLUMNS, "features"), rows)


def save(connection: Connection, changed: Sequence[Alert]) -> None:
    bulk.update_by_order_id(connection, alerts, [named(alert) for alert in changed])


def add_events(connection: Connection, events: Sequence[tuple[Any, AlertEvent]]) -> None:
    """Each event comes with its alert or its order."""
    rows = [(of.order_id, of.ordered_at, *_event_values(event)) for of, event in events]
    bulk.append(connection, alert_events, ("order_id", "ordered_at", *_EVENT_COLUMNS), rows)


def of_orders(connection: Connection, order_ids: Sequence[str]) -> list[Alert]:
    found = [Alert(*row) for row in bulk.by_order_id(connection, alerts, COLUMNS, order_ids)]
    for alert in found:
        # SQLite's driver gives 0 or 1.
        alert.by_hand = bool(alert.by_hand)
    return found


def of_order(connection: Connection, order_id: str) -> Alert | None:
    return next(iter(of_orders(connection, [order_id])), None)


def features(connection: Connection, order_id: str) -> bytes:
    return bytes(bulk.by_order_id(connection, alerts, ["features"], [order_id])[0].features)


def history(connection: Connection, *order_ids: str) -> list[AlertEvent]:
    rows = bulk.by_order_id(connection, alert_events, ["id", *_EVENT_COLUMNS], order_ids)
    return [AlertEvent(*row[1:]) for row in sorted(rows)]


def ready(connection: Connection, now: Instant, agent: str | None = None) -> Iterator[Alert]:
    """The open alerts that are not waiting: call-backs first, then by expected saving.

    For an `agent`, those whose customer is known to be with another one are left out.
    """
    for query in _READY:
        for skip in count(0, _READY_AT_ONCE):
            values = {"now": now, "agent": agent, "limit": _READY_AT_ONCE, "skip": skip}
            rows = connection.execute(query, values).all()
            yield from (Alert(*row) for row in rows)
            if len(rows) < _READY_AT_ONCE:
                break


def set_held_with(connection: Connection, held_with: Mapping[str, str]) -> None:
    rows = [{"order_id": order_id, "held_with": other} for order_id, other in held_with.items()]
    bulk.update_by_order_id(connection, alerts, rows)


def forget_held_with(connection: Connection, order_id: str) -> None:
    """After a change of this order's numbers, its alert may be related to others than before."""
    is_theirs = (alerts.c.order_id == order_id) | (alerts.c.held_with == order_id)
    connection.execute(update(alerts).where(_IN_QUEUE, is_theirs).values(held_with=None))


def coming_call_backs(connection: Connection, now: Instant, limit: int) -> list[Alert]:
    query = _SELECT.where(alerts.c.call_back_at > now).order_by(alerts.c.call_back_at)
    return [Alert(*row) for row in connection.execute(query.limit(limit))]


def held_by(connection: Connection, agent: str, now: Instant) -> list[Alert]:
    return [Alert(*row) for row in connection.execute(_HELD, {"agent": agent, "now": now})]


def overtaken_by_time(connection: Connection, now: Instant, limit: int) -> list[Alert]:
    """Those whose lease has run out or whose promise has passed."""
    return [Alert(*row) for row in connection.execute(_OVERTAKEN, {"now": now, "limit": limit})]


def expired_early(connection: Connection, now: Instant, limit: int) -> list[Alert]:
    """Those that have expired, although their promise is still ahead."""
    return [Alert(*row) for row in connection.execute(_EXPIRED_EARLY, {"now": now, "limit": limit})]


def live_ids(connection: Connection) -> list[str]:
    return list(connection.scalars(select(alerts.c.order_id).where(_IN_QUEUE)))


def priced_under(connection: Connection) -> int:
    """The policy version that every live alert's expected saving follows."""
    return int(run(connection, "SELECT priced_under FROM state").fetchall()[0][0] or 0)


def queue_depth(connection: Connection) -> dict[Status, tuple[int, Instant]]:
    """For each status in the queue: how many alerts, and since when the oldest has been due.

    That is in the future if all of them are waiting for a call-back or another attempt.
    """
    due = func.coalesce(alerts.c.retry_at, alerts.c.created_at)
    query = select(alerts.c.status, func.count(), func.min(due)).where(_IN_QUEUE)
    rows = connection.execute(query.group_by(alerts.c.status))
    return {status: (count, oldest) for status, count, oldest in rows}
