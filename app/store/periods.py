"""Reading many orders at once, as frames."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from app.domain.period import Period
from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables.calls import alerts
from app.store.tables.orders import orders

_TIMES = ("ordered_at", "promised_at", "delivered_at", "cancelled_at")
_LATENESS = (*_TIMES, "known_through", "moved_by_customer_at")
LIVE = orders.c.decided_at.is_not(None)
_ROWS_A_STRETCH = 2500


def within(column: ColumnElement[Any], period: Period) -> ColumnElement[bool]:
    return (column >= period.start) & (column < period.end)


def placed(
    connection: Connection, period: Period, columns: Sequence[str], *, live_only: bool
) -> pl.DataFrame:
    """The period's orders, oldest first: what says whether each was late, and `columns`."""
    query = select(*orders.c[*_LATENESS, *columns])
    found = stretches(
        connection, query.where(LIVE) if live_only else query, orders.c.ordered_at, period
    )
    return pl.concat(found).sort("ordered_at", maintain_order=True)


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


def placed_at(connection: Connection, order_ids: Sequence[str]) -> pl.DataFrame:
    """`order_id` and `ordered_at` of those of these orders that checkout has answered."""
    rows = bulk.by_order_id(connection, orders, ["order_id", "ordered_at", "decided_at"], order_ids)
    live = [(row.order_id, row.ordered_at) for row in rows if row.decided_at]
    return pl.DataFrame(live, {"order_id": pl.String, "ordered_at": pl.Int64}, orient="row")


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
