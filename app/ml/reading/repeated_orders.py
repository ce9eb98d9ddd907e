"""Files with several rows for one order, such as one row for each item."""

import polars as pl

from app.files.bad_rows import without_repeats
from app.files.table import Table


def first_rows(table: Table, core: pl.DataFrame) -> tuple[pl.Series, dict[str, int]]:
    """A mask of each order's first row, and for each other column, in how many orders it differs.

    Rows with one order_id are one order if they agree on `core`, and are bad rows if not.
    """
    is_first = without_repeats(table, core)
    if is_first.all():
        return is_first, {}
    ids = core["order_id"]
    is_repeated = ids.is_duplicated() & ids.is_in(ids.filter(is_first).implode()).fill_null(False)
    repeated, value = table.keep(is_repeated), pl.col("value")
    differs = value.is_not_null() & value.ne_missing(value.first().over("order_id"))
    differing = {}
    for name in table.names:
        if name not in core.columns:
            cells = pl.DataFrame([ids.filter(is_repeated), repeated.text(name).alias("value")])
            if orders := cells.filter(differs)["order_id"].n_unique():
                differing[name] = orders
    return is_first, differing


def note_first_rows_used(table: Table, differing: dict[str, int]) -> None:
    if differing:
        listed = ", ".join(f"{name} ({orders:,})" for name, orders in differing.items())
        table.note(f"Where the rows of one order differ, the first is used. Orders: {listed}.")
