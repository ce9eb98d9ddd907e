"""Reading many orders at once, as frames."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, get_args

import polars as pl
from sqlalchemy import ColumnElement, Connection, Select, Table, case, func, select

from app.domain.calls import Result
from app.domain.period import Period
from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables.calls import alert_events, alerts
from app.store.tables.orders import orders

Which: TypeAlias = Period | Sequence[str]
"""The orders that were placed in a period, or those with these distinct ids."""

_TIMES = ("ordered_at", "promised_at", "delivered_at", "cancelled_at")
_LATENESS = (*_TIMES, "known_through", "moved_by_customer_at")
LIVE = orders.c.decided_at.is_not(None)
_ROWS_A_STRETCH = 2500


def within(column: ColumnElement[Any], period: Period) -> ColumnElement[bool]:
    return (column >= period.start) & (column < period.end)


def placed(
    connection: Connection, which: Which, columns: Sequence[str], *, live_only: bool
) -> pl.DataFrame:
    """The orders, oldest first: what says whether each was late, and `columns`."""
    query = select(*orders.c[*_LATENESS, *columns])
    found = rows_of(connection, query.where(LIVE) if live_only else query, orders, which)
    return found.sort("ordered_at", maintain_order=True)


def rows_of(
    connection: Connection, query: Select[*tuple[Any, ...]], table: Table, which: Which
) -> pl.DataFrame:
    """The query's rows for these orders. `table` has `order_id` and `ordered_at`."""
    if isinstance(which, Period):
        return pl.concat(stretches(connection, query, table.c.ordered_at, which))
    starts = range(0, len(which) or 1, _ROWS_A_STRETCH)
    chosen = (table.c.order_id.in_(which[start : start + _ROWS_A_STRETCH]) for start in starts)
    return pl.concat(bulk.frame(connection, query.where(some)) for some in chosen)


def last_placed(connection: Connection) -> Instant | None:
    """When the newest live order was placed. It need not be the one that was received last."""
    query = select(orders.c.ordered_at).where(LIVE, orders.c.ordered_at.is_not(None))
    newest: Instant | None = connection.scalar(query.order_by(orders.c.ordered_at.desc()).limit(1))
    return newest


def latest(connection: Connection, count: int, columns: Sequence[str]) -> pl.DataFrame:
    """The live orders that were decided last, newest first."""
    query = select(*orders.c[*columns]).where(LIVE).order_by(orders.c.id.desc()).limit(count)
    return bulk.frame(connection, query)


def sample(
    connection: Connection, period: Period, columns: Sequence[str], size: int
) -> pl.DataFrame:
    """About that many of the period's live orders, spread over it."""
    every = count_live(connection, period) // size + 1
    chosen = (within(orders.c.ordered_at, period), LIVE, orders.c.id % every == 0)
    return bulk.frame(connection, select(*orders.c[*columns]).where(*chosen))


def start_of_last(connection: Connection, count: int) -> Instant:
    """When the first of that many latest orders was placed."""
    query = select(orders.c.ordered_at).where(orders.c.ordered_at.is_not(None))
    nth = query.order_by(orders.c.ordered_at.desc()).offset(count).limit(1)
    return connection.scalar(nth) or 0


def calls(connection: Connection, period: Period) -> pl.DataFrame:
    """The alerts of the period's orders that somebody worked.

    A call that covered several alerts is in the `attempts` of one. `result` is "reached" if the
    customer ever was.
    """
    worked = select(
        alerts.c.order_id,
        (alerts.c.attempts - alerts.c.shared_attempts).label("attempts"),
        case((alerts.c.reached_at.is_(None), alerts.c.result), else_="reached").label("result"),
    ).where(alerts.c.result.is_not(None))
    return pl.concat(stretches(connection, worked, alerts.c.ordered_at, period))


def results(connection: Connection, period: Period) -> pl.DataFrame:
    """Each result that agents recorded for the period's orders, without those that were undone."""
    query = (
        select(*alert_events.c["id", "order_id", "at", "action", "agent"])
        .join_from(alerts, alert_events, alerts.c.order_id == alert_events.c.order_id)
        .where(
            alerts.c.result.is_not(None), alert_events.c.action.in_([*get_args(Result), "undone"])
        )
    )
    is_undoing = pl.col("action") == "undone"
    is_undone = is_undoing.shift(-1, fill_value=False).over("order_id")
    return rows_of(connection, query, alerts, period).sort("id").filter(~is_undoing & ~is_undone)


def count_live(connection: Connection, period: Period) -> int:
    query = select(func.count()).where(within(orders.c.ordered_at, period), LIVE)
    return connection.execute(query).scalar_one()


def stretches(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    time: ColumnElement[Any],
    period: Period,
    rows: int = _ROWS_A_STRETCH,
) -> Iterator[pl.DataFrame]:
    """The rows whose `time` is in the period, read by many short queries.

    SQLite's log grows for as long as a query lasts, and emptying it then delays checkout.
    """
    while True:
        rest = select(time).where(within(time, period)).order_by(time)
        last = connection.scalar(rest.offset(rows).limit(1))
        stretch = period if last is None else Period(period.start, last + 1)
        yield bulk.frame(connection, query.where(within(time, stretch)))
        if last is None:
            return
        period = Period(stretch.end, period.end)
