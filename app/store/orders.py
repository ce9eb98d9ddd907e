"""Single orders: their decisions and amendments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables import orders


class Decided(NamedTuple):
    """A live order's row. `warnings`, `fields` and `contact` are JSON."""

    order_id: str
    ordered_at: Instant
    promised_at: Instant | None
    decided_at: Instant
    late_probability: float
    threshold: float
    held_back: str | None
    policy_version: int
    model_version: str
    warnings: str | None
    fields: str
    contact: str | None

    @classmethod
    def of(cls, row: Any) -> "Decided":
        return cls._make(getattr(row, name) for name in cls._fields)

    @property
    def alert(self) -> bool:
        return self.late_probability >= self.threshold and self.held_back is None


class Outcome(NamedTuple):
    delivered_at: Instant | None
    cancelled_at: Instant | None


_KNOWN = (*Decided._fields, *Outcome._fields)


def known(
    connection: Connection, order_ids: Sequence[str]
) -> tuple[dict[str, Decided], dict[str, Outcome]]:
    """The decisions already made, and the outcomes of rows that have none: imported, or early."""
    decided, undecided = {}, {}
    for row in bulk.by_order_id(connection, orders, _KNOWN, order_ids):
        if row.decided_at is None:
            undecided[row.order_id] = Outcome(row.delivered_at, row.cancelled_at)
        else:
            decided[row.order_id] = Decided.of(row)
    return decided, undecided


def add(connection: Connection, new: Sequence[Decided], taken_over: dict[str, Outcome]) -> None:
    """`taken_over` are those of them that replace an undecided row, with the outcome to keep."""
    if taken_over:
        connection.execute(delete(orders).where(orders.c.order_id.in_(taken_over)))
    bulk.append(connection, orders, Decided._fields, new)
    outcomes = [{"key": key, **outcome._asdict()} for key, outcome in taken_over.items()]
    bulk.update_by_order_id(connection, orders, outcomes)


def get(connection: Connection, order_id: str) -> Any:
    """The whole row, or None. An outcome that is waiting for its order is no order."""
    query = select(orders).where(orders.c.order_id == order_id, orders.c.ordered_at.is_not(None))
    return connection.execute(query).one_or_none()


def amend(connection: Connection, order_id: str, **values: Any) -> None:
    connection.execute(update(orders).where(orders.c.order_id == order_id).values(values))
