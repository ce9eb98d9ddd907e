"""Single orders: their decisions and amendments."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, delete, select, update

from app.domain.costs import PRICES
from app.domain.decisions import Decision, WatchStatus
from app.domain.orders import Order
from app.domain.outcomes import Outcome
from app.domain.times import Instant
from app.store import phones
from app.store.engine import bulk
from app.store.tables.orders import orders

_DECISION = (
    "order_id",
    "decided_at",
    "late_probability",
    "threshold",
    "held_back",
    "policy_version",
    "model_version",
)
_COLUMNS = (*_DECISION, "alert", "warnings", "ordered_at", "promised_at", "fields", "contact")
_KNOWN = (*_COLUMNS, *PRICES, *Outcome._fields)
_decision_values = attrgetter(*_DECISION, "alert")


class Watch(NamedTuple):
    """Its fields are named as the columns."""

    watch: WatchStatus | None = None
    look_at: Instant | None = None
    in_control: bool | None = None


class DecidedOrder(NamedTuple):
    order: Order
    decision: Decision
    watch: Watch | None = None


def order_of(row: Any) -> Order:
    return Order(
        order_id=row.order_id,
        ordered_at=row.ordered_at,
        promised_at=row.promised_at,
        fields=orjson.loads(row.fields),
        contact=orjson.loads(row.contact or "null"),
        prices=prices_of(row),
    )


def prices_of(row: Any) -> dict[str, float] | None:
    return {name: own for name in PRICES if (own := getattr(row, name)) is not None} or None


def decision_of(row: Any) -> Decision:
    return Decision(
        **{name: getattr(row, name) for name in _DECISION},
        alert=bool(row.alert),
        warnings=orjson.loads(row.warnings or "[]"),
    )


def known(
    connection: Connection, order_ids: Sequence[str]
) -> tuple[dict[str, DecidedOrder], dict[str, Outcome]]:
    """The orders that are decided, and the outcomes of the others: imported, or sent early."""
    decided, undecided = {}, {}
    for row in bulk.by_order_id(connection, orders, _KNOWN, order_ids):
        if row.decided_at is None:
            undecided[row.order_id] = Outcome.of(row)
        else:
            decided[row.order_id] = DecidedOrder(order_of(row), decision_of(row))
    return decided, undecided


def add(
    connection: Connection, new: Sequence[DecidedOrder], outcomes: Mapping[str, Outcome]
) -> None:
    """The orders in `outcomes` replace a row that has no decision, and get that outcome."""
    if outcomes:
        connection.execute(delete(orders).where(orders.c.order_id.in_(outcomes)))
    rows = [
        (
            *_decision_values(decision),
            as_json(decision.warnings),
            order.ordered_at,
            order.promised_at,
            orjson.dumps(order.fields).decode(),
            as_json(order.contact),
        )
        for order, decision, _ in new
    ]
    # Every column costs time, so these are written only for a group that has them.
    columns: tuple[str, ...] = _COLUMNS
    if any(each.watch for each in new):
        columns += Watch._fields
        rows = [row + (each.watch or Watch()) for row, each in zip(rows, new, strict=True)]
    if any(each.order.prices for each in new):
        columns += PRICES
        prices = (map((each.order.prices or {}).get, PRICES) for each in new)
        rows = [(*row, *own) for row, own in zip(rows, prices, strict=True)]
    bulk.append(connection, orders, columns, rows)
    phones.add(connection, [each.order for each in new if each.order.contact])
    set_outcomes(connection, outcomes)


def set_outcomes(connection: Connection, outcomes: Mapping[str, Outcome]) -> None:
    rows = [{"order_id": key, **outcome._asdict()} for key, outcome in outcomes.items()]
    bulk.update_by_order_id(connection, orders, rows)


def get(connection: Connection, order_id: str) -> Any:
    """The whole row, or None. An outcome that is waiting for its order is not an order."""
    query = select(orders).where(orders.c.order_id == order_id, orders.c.ordered_at.is_not(None))
    return connection.execute(query).one_or_none()


def own_prices(
    connection: Connection, order_ids: Sequence[str]
) -> dict[str, dict[str, float] | None]:
    rows = bulk.by_order_id(connection, orders, ("order_id", *PRICES), order_ids)
    return {row.order_id: prices_of(row) for row in rows}


def contacts(connection: Connection, order_ids: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Of those of these orders that have any."""
    columns = ("order_id", "contact")
    rows = bulk.by_order_id(connection, orders, columns, order_ids) if order_ids else ()
    return {row.order_id: orjson.loads(row.contact) for row in rows if row.contact}


def summaries(connection: Connection, order_ids: Sequence[str]) -> dict[str, Any]:
    """What a list shows of each order."""
    shown = ("ordered_at", "promised_at", "moved_promise", "late_probability", "watch", "contact")
    rows = bulk.by_order_id(connection, orders, ("order_id", *shown, *Outcome._fields), order_ids)
    return {row.order_id: row for row in rows if row.ordered_at is not None}


def amend(connection: Connection, order_id: str, **values: Any) -> None:
    connection.execute(update(orders).where(orders.c.order_id == order_id).values(values))


def as_json(value: object) -> str | None:
    """An empty list or mapping is stored as NULL."""
    return orjson.dumps(value).decode() if value else None
