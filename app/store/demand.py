"""The demand for calls: final decisions at or over the threshold, whether or not they alerted."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select

from app.domain.costs import PRICES
from app.domain.decisions import uses_a_call
from app.domain.pacing import WantedCall
from app.domain.period import Period
from app.domain.times import Instant
from app.store.orders import prices_of
from app.store.periods import LIVE, within
from app.store.tables.orders import final_decisions, orders

_AT_CHECKOUT = orders.c.watch.is_(None) & (orders.c.alert | orders.c.held_back.is_not(None))


class LastIds(NamedTuple):
    order: int = 0
    final_decision: int = 0


def last_ids(connection: Connection) -> LastIds:
    """The order's id is a live order's, because only those are never deleted."""
    order = select(orders.c.id).where(LIVE).order_by(orders.c.id.desc()).limit(1)
    latest = select(
        order.scalar_subquery(), select(func.max(final_decisions.c.id)).scalar_subquery()
    )
    return LastIds(*(each or 0 for each in connection.execute(latest).one()))


def wanted_calls(
    connection: Connection, period: Period, after: LastIds, through: LastIds
) -> list[WantedCall]:
    """Those that count in the period, and were stored between these ids."""

    def query(table: Table, time: ColumnElement[Any], first: int, last: int) -> Any:
        # The first read goes by the index on time. A later one walks only the few new ids.
        at, row_id = (time + 0, table.c.id) if first else (time, table.c.id + 0)
        made = uses_a_call(table.c.alert, table.c.held_back)
        columns = (time, table.c.late_probability, made, *orders.c[*PRICES])
        return select(*columns).where(within(at, period), row_id > first, row_id <= last)

    at_checkout = query(orders, orders.c.ordered_at, after.order, through.order).where(_AT_CHECKOUT)
    watched = query(
        final_decisions, final_decisions.c.counts_at, after.final_decision, through.final_decision
    ).join_from(final_decisions, orders, final_decisions.c.order_id == orders.c.order_id)
    rows = connection.execute(at_checkout.union_all(watched))
    return [WantedCall(row[0], row[1], prices_of(row), bool(row[2])) for row in rows]


def first_decision(connection: Connection, period: Period, *, watched: bool) -> Instant | None:
    time = final_decisions.c.counts_at if watched else orders.c.ordered_at
    query = select(time).where(within(time, period), *([] if watched else [LIVE]))
    return connection.execute(query.order_by(time).limit(1)).scalar_one_or_none()
