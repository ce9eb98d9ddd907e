"""A file of deliveries and cancellations."""

import polars as pl

from app.files.bad_rows import BadRows, without_repeats
from app.files.table import Table

_ENDS = ("delivered_at", "cancelled_at")


def read_outcomes(table: Table) -> pl.DataFrame:
    """`order_id`, `delivered_at` and `cancelled_at`, one row an order. Both times may be null."""
    table.require(
        ["order_id"] if "cancelled_at" in table else ["order_id", "delivered_at"],
        "Outcomes have order_id, and delivered_at or cancelled_at.",
    )
    bad_rows = BadRows(table)
    outcomes = bad_rows.order_ids().to_frame()
    for name in _ENDS:
        ends = bad_rows.happened_at(name) if name in table else pl.lit(None, pl.Int64)
        outcomes = outcomes.with_columns(ends.alias(name))
    good = bad_rows.good_rows()
    outcomes = outcomes.filter(good)
    return outcomes.filter(without_repeats(table.keep(good), outcomes))
