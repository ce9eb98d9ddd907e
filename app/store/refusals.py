"""How many orders were refused, by hour and by the field at fault."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, func, insert, select, update

from app.domain.times import DAY, HOUR, Instant
from app.store.tables.orders import refusals


def add(connection: Connection, counts: Mapping[str, int], now: Instant) -> None:
    hour = now - now % HOUR
    for field, count in counts.items():
        more = update(refusals).where(refusals.c.hour == hour, refusals.c.field == field)
        if not connection.execute(more.values(orders=refusals.c.orders + count)).rowcount:
            connection.execute(insert(refusals), {"hour": hour, "field": field, "orders": count})
    connection.execute(delete(refusals).where(refusals.c.hour < hour - 7 * DAY))


def since(connection: Connection, start: Instant) -> dict[str, int]:
    query = select(refusals.c.field, func.sum(refusals.c.orders)).where(refusals.c.hour >= start)
    return {field: int(n) for field, n in connection.execute(query.group_by(refusals.c.field))}
