"""The index of orders by the last digits of their phone numbers."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    CompoundSelect,
    Connection,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
    tuple_,
    union_all,
)

from app.domain.orders import Order
from app.domain.phones import tails
from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables.calls import new_phones, phones
from app.store.tables.orders import orders

_COLUMNS = ("tail", "ordered_at", "order_id")
_BOTH = (phones, new_phones)


class Place(NamedTuple):
    """Of an order among those with one number."""

    ordered_at: Instant
    order_id: str


def _newest(table: Table) -> Any:
    place = table.c[*Place._fields]
    last = tuple_(bindparam("at", type_=BigInteger), bindparam("id", type_=Text))
    query = select(*place).where(table.c.tail == bindparam("tail"), tuple_(*place) < last)
    newest_first = (column.desc() for column in place)
    return select(query.order_by(*newest_first).limit(bindparam("limit")).subquery())


# Every claim runs this query, and building it would take longer than that.
_MERGED = union_all(*map(_newest, _BOTH)).subquery()
_NEWEST = select(_MERGED).order_by(*(each.desc() for each in _MERGED.c)).limit(bindparam("limit"))
_START = Place(2**62, "")


def add(connection: Connection, new: Iterable[Order]) -> None:
    rows = [(tail, each.ordered_at, each.order_id) for each in new for tail in tails(each.contact)]
    bulk.append(connection, new_phones, _COLUMNS, rows)


def remove(connection: Connection, order_ids: Sequence[str]) -> None:
    placed = bulk.by_order_id(connection, orders, ["ordered_at"], order_ids)
    times = {row.ordered_at for row in placed}
    for table in _BOTH:
        theirs = table.c.ordered_at.in_(times) & table.c.order_id.in_(order_ids)
        connection.execute(delete(table).where(theirs))


def newest(
    connection: Connection, tail: int, limit: int, after: Place | None = None
) -> list[Place]:
    at, order_id = after or _START
    values = {"tail": tail, "limit": limit, "at": at, "id": order_id}
    return [Place(*row) for row in connection.execute(_NEWEST, values)]


def order_ids(tail: int) -> CompoundSelect[tuple[str]]:
    return union_all(*(select(table.c.order_id).where(table.c.tail == tail) for table in _BOTH))


def has_new(connection: Connection) -> bool:
    return connection.scalar(select(func.min(new_phones.c.id))) is not None


def index_new(connection: Connection, limit: int) -> int:
    """Moves the oldest rows that checkout has appended into the index, and says how many."""
    oldest = select(new_phones.c.id).order_by(new_phones.c.id).limit(limit).subquery()
    moving = new_phones.c.id <= (connection.scalar(select(func.max(oldest.c.id))) or 0)
    rows = select(*new_phones.c[*_COLUMNS]).where(moving)
    connection.execute(insert(phones).from_select(_COLUMNS, rows))
    return connection.execute(delete(new_phones).where(moving)).rowcount
