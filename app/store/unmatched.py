"""Outcomes and events whose order has not come."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, delete, select

from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables.orders import orders, tracking_events, unmatched


def note(connection: Connection, order_ids: Sequence[str], now: Instant) -> None:
    """Start the wait for those of these ids that have no order, unless it has started already."""
    if missing := _without_order(connection, order_ids):
        noted = bulk.by_order_id(connection, unmatched, ["order_id"], list(missing))
        rows = [(order_id, now) for order_id in sorted(missing - {row[0] for row in noted})]
        bulk.append(connection, unmatched, ("order_id", "heard_at"), rows)


def heard_before(connection: Connection, cutoff: Instant, limit: int) -> list[str]:
    query = select(unmatched.c.order_id).where(unmatched.c.heard_at < cutoff)
    return list(connection.scalars(query.order_by(unmatched.c.heard_at).limit(limit)))


def give_up(connection: Connection, order_ids: Sequence[str]) -> None:
    """End the wait. An order that has come in the meantime keeps its outcome and its events."""
    missing = _without_order(connection, order_ids)
    for table, theirs in ((orders, missing), (tracking_events, missing), (unmatched, order_ids)):
        connection.execute(delete(table).where(table.c.order_id.in_(list(theirs))))


def _without_order(connection: Connection, order_ids: Collection[str]) -> set[str]:
    rows = bulk.by_order_id(connection, orders, ["order_id", "ordered_at"], list(order_ids))
    return set(order_ids) - {order_id for order_id, ordered_at in rows if ordered_at is not None}
