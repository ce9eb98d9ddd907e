"""Writing what became of orders: outcomes from the order system, and imported histories."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection, func, select

from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables.orders import orders

_KNOWN = (
    "id",
    "order_id",
    "ordered_at",
    "promised_at",
    "decided_at",
    "delivered_at",
    "cancelled_at",
    "known_through",
)


def known(connection: Connection, order_ids: Sequence[str]) -> dict[str, Any]:
    return {row.order_id: row for row in bulk.by_order_id(connection, orders, _KNOWN, order_ids)}


def add(connection: Connection, rows: pl.DataFrame) -> None:
    """New rows, from a frame whose columns are named as the table's."""
    bulk.append(connection, orders, rows.columns, rows.rows())


def change(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Rows that all set the same columns, of the orders that they name."""
    bulk.update_by_order_id(connection, orders, rows)


def latest_known_through(connection: Connection) -> Instant:
    """The latest watermark of any imported order, or 0. It reads the whole table."""
    return connection.scalar(select(func.max(orders.c.known_through))) or 0
