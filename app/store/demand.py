"""The demand for calls: orders at or over the threshold, whether or not they were alerted."""

import polars as pl
from sqlalchemy import Connection, func, select

from app.domain.period import Period
from app.domain.times import Instant
from app.store.engine import bulk
from app.store.periods import LIVE, within
from app.store.tables import orders


def by_slot(
    connection: Connection, day: Period, slot: int, *, after_id: int
) -> tuple[list[tuple[int, int, float]], int]:
    """For the day's orders stored since that one: each slot, its alerts and its excess risk.

    Also the id to ask from next time. It is a live order's, as only those are never deleted.
    """
    excess = orders.c.late_probability - orders.c.threshold
    # The first count goes by the index on time; a later one walks only the few new ids.
    time = orders.c.ordered_at + 0 if after_id else orders.c.ordered_at
    would_alert = orders.c.alert | orders.c.held_back.is_not(None)
    new = [orders.c.id > after_id] if after_id else []
    alerts = func.count().filter(orders.c.alert)
    query = select(((time - day.start) // slot).label("slot"), alerts, func.sum(excess))
    slots = connection.execute(query.where(within(time, day), would_alert, *new).group_by("slot"))
    latest = select(orders.c.id).where(LIVE).order_by(orders.c.id.desc()).limit(1)
    return [(int(n), count, risk) for n, count, risk in slots], connection.scalar(latest) or 0


def would_be_alerts(connection: Connection, period: Period, threshold: float) -> pl.DataFrame:
    query = select(orders.c.ordered_at, orders.c.late_probability).where(
        within(orders.c.ordered_at, period), orders.c.late_probability >= threshold
    )
    return bulk.frame(connection, query)


def first_live(connection: Connection, period: Period) -> Instant | None:
    query = select(orders.c.ordered_at).where(within(orders.c.ordered_at, period), LIVE)
    return connection.execute(query.order_by(orders.c.ordered_at).limit(1)).scalar_one_or_none()
