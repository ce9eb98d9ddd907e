"""Watched orders: when each is next looked at, and its final decisions."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import BigInteger, Connection, bindparam, select, update

from app.domain.costs import PRICES
from app.domain.decisions import Decision, WatchStatus
from app.domain.outcomes import Outcome
from app.domain.period import Period
from app.domain.times import Instant
from app.store import periods
from app.store.engine import bulk
from app.store.orders import Watch
from app.store.tables.orders import final_decisions, orders

_DECISION = (
    "order_id",
    "decided_at",
    "late_probability",
    "threshold",
    "alert",
    "held_back",
    "short_notice",
    "policy_version",
    "model_version",
)
_decision_values = attrgetter(*_DECISION)
_TIMES = ("order_id", "ordered_at", "promised_at")
_CHECKOUT = ("late_probability", "model_version", "policy_version", "fields")
TO_SCORE = (*_TIMES, *_CHECKOUT, "moved_promise", "moved_by_customer_at")
_TO_DECIDE = (*_TIMES, *Watch._fields, *Outcome._fields, *PRICES, "contact", "moved_promise")
_IS_DUE = orders.c.look_at <= bindparam("now", type_=BigInteger)
_EARLIEST_DUE = select(orders.c.look_at).where(_IS_DUE).order_by(orders.c.look_at).limit(1)
_ROWS_A_READ = 20_000


class FinalDecision(NamedTuple):
    decision: Decision
    ordered_at: Instant
    counts_at: Instant | None


def earliest_due(connection: Connection, now: Instant) -> Instant | None:
    """When the look that has waited longest fell due. None if none is due."""
    return connection.execute(_EARLIEST_DUE, {"now": now}).scalar_one_or_none()


def due(connection: Connection, now: Instant, limit: int) -> pl.DataFrame:
    """Those that have been due for longest, with what is needed to score and rank them."""
    columns = orders.c[*TO_SCORE, *PRICES, "look_at", "delivered_at", "cancelled_at"]
    query = select(*columns).where(orders.c.look_at <= now).order_by(orders.c.look_at)
    return bulk.frame(connection, query.limit(limit))


def to_score(row: Any) -> pl.DataFrame:
    """One order's whole row, in the form that `due` gives."""
    values = [[getattr(row, name)] for name in TO_SCORE]
    return pl.DataFrame(values, bulk.schema_of(orders.c[*TO_SCORE]), orient="col")


def to_decide(connection: Connection, order_ids: Sequence[str]) -> dict[str, Any]:
    return {r.order_id: r for r in bulk.by_order_id(connection, orders, _TO_DECIDE, order_ids)}


def waiting(connection: Connection) -> Iterator[pl.DataFrame]:
    """The open orders that have no final decision, in parts, those with the nearest look first."""
    query = select(*orders.c[*_TIMES, "look_at"]).where(
        orders.c.watch == "waiting",
        orders.c.delivered_at.is_(None),
        orders.c.cancelled_at.is_(None),
    )
    return periods.stretches(connection, query, orders.c.look_at, Period(), _ROWS_A_READ)


def move_on(
    connection: Connection, changes: Mapping[str, tuple[WatchStatus | None, Instant | None]]
) -> None:
    """Set each order's status and the time of its next look."""
    rows = [
        {"order_id": order_id, "watch": status, "look_at": look_at}
        for order_id, (status, look_at) in changes.items()
    ]
    bulk.update_by_order_id(connection, orders, rows)


def resume(connection: Connection, order_ids: Sequence[str], now: Instant) -> None:
    """Look again at these orders, unless their watch has ended for good."""
    if order_ids:
        theirs = orders.c.order_id.in_(order_ids) & (orders.c.watch != "done")
        connection.execute(update(orders).where(theirs).values(look_at=now))


def add_decisions(connection: Connection, new: Sequence[FinalDecision]) -> None:
    rows = [(*_decision_values(decision), *times) for decision, *times in new]
    bulk.append(connection, final_decisions, (*_DECISION, "ordered_at", "counts_at"), rows)


def last_decision(connection: Connection, order_id: str) -> Decision | None:
    rows = bulk.by_order_id(connection, final_decisions, ("id", *_DECISION), [order_id])
    if not rows:
        return None
    values: dict[str, Any] = dict(zip(_DECISION, max(rows)[1:], strict=True))
    # SQLite gives its booleans as numbers.
    values |= {name: bool(values[name]) for name in ("alert", "short_notice")}
    return Decision(**values)


def decisions_in(connection: Connection, which: periods.Which) -> pl.DataFrame:
    """The final decisions on these orders, oldest first."""
    query = select(*final_decisions.c["id", *_DECISION])
    return periods.rows_of(connection, query, final_decisions, which).sort("id").drop("id")
