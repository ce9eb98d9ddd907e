"""Tracking events."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection, bindparam, delete, func, select

from app.domain.events import EVENTS_SCHEMA
from app.domain.period import Period
from app.domain.times import Instant
from app.store import periods
from app.store.engine import bulk
from app.store.tables.orders import tracking_events as events

_COLUMNS = EVENTS_SCHEMA.names()


def of_orders(connection: Connection, order_ids: Sequence[str]) -> pl.DataFrame:
    rows = bulk.by_order_id(connection, events, _COLUMNS, order_ids)
    return pl.DataFrame(list(zip(*rows, strict=True)) or None, EVENTS_SCHEMA, orient="col")


def during(connection: Connection, period: Period) -> pl.DataFrame:
    return pl.concat(periods.stretches(connection, select(events), events.c.at, period))


def latest(connection: Connection, until: Instant) -> Instant | None:
    found: Instant | None = connection.scalar(
        select(func.max(events.c.at)).where(events.c.at <= until)
    )
    return found


def has_at_least(connection: Connection, count: int, period: Period) -> bool:
    query = select(events.c.at).where(periods.within(events.c.at, period))
    return connection.scalar(query.offset(count - 1).limit(1)) is not None


def add(connection: Connection, new: pl.DataFrame) -> None:
    bulk.append(connection, events, _COLUMNS, new.select(_COLUMNS).rows())


def remove(connection: Connection, old: pl.DataFrame) -> None:
    if old.height:
        same = (column == bindparam(column.name) for column in events.c)
        connection.execute(delete(events).where(*same), old.to_dicts())
