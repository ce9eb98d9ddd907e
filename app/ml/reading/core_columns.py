"""A table's core columns: which order, when it was placed and promised, and how it ended."""

from dataclasses import dataclass

import polars as pl

from app.domain.times import Instant, now
from app.files.bad_rows import BadRows
from app.files.cells import as_labels
from app.files.moments import Moments
from app.files.table import NOT_A_LABEL, Table
from app.ml.data.schema import CORE

_ENDS = ("delivered_at", "cancelled_at")


@dataclass(frozen=True)
class Core:
    """The good rows of a table. `frame` has the five core columns, and `_index` in the table."""

    table: Table
    frame: pl.DataFrame
    watermark: Instant | None
    date_promises: bool


def read_core(
    table: Table,
    *,
    required: set[str],
    with_labels: bool,
    date_promises: bool | None = None,
) -> Core:
    """`required` columns may have no blanks. `date_promises` of None goes by the column itself."""
    bad_rows = BadRows(table)
    frame = (
        pl.int_range(len(table), eager=True)
        .alias("_index")
        .to_frame()
        .with_columns(
            pl.lit(None, pl.String if name == "order_id" else pl.Int64).alias(name) for name in CORE
        )
    )
    if "order_id" in table:
        frame = frame.with_columns(bad_rows.order_ids(required="order_id" in required))
    read = {
        name: bad_rows.moments(name, required=name in required, past=name != "promised_at")
        for name in CORE[1:]
        if name in table
    }
    frame = frame.with_columns(moments.instants.alias(name) for name, moments in read.items())
    frame = frame.with_columns(_latest=pl.max_horizontal("ordered_at", "delivered_at"))
    if "ordered_at" in read and read["ordered_at"].surely_dates():
        table.note("ordered_at has dates without times, so the hour of an order is not known.")
    if promises := read.get("promised_at"):
        if date_promises is None:
            date_promises = _holds_dates(table, promises)
        date_promises = date_promises or promises.surely_dates()
        frame = frame.with_columns(promised_at=promises.deadlines(midnight_is_date=date_promises))
        bad_rows.add(
            frame["promised_at"] < frame["ordered_at"],
            "promised_at",
            "is before the order was placed",
        )
    for name in _ENDS:
        if name in read:
            frame = frame.with_columns(_ended(frame, name, read[name], bad_rows))
    if with_labels:
        frame = frame.with_columns(is_late=_labels(table, bad_rows))
    good = bad_rows.settle()
    frame = frame.filter(good)
    latest = frame.select(pl.max("_latest")).item()
    as_of = table.options.as_of
    return Core(
        table.keep(good),
        frame.drop("_latest"),
        latest if as_of is None else as_of,
        bool(date_promises),
    )


def _holds_dates(table: Table, promises: Moments) -> bool:
    """A few promises typed with a time do not turn all the others into the start of their day."""
    if promises.all_midnights():
        return True
    midnights, count = promises.midnights.count(), promises.instants.count()
    if midnights > 0.95 * count:
        table.note(
            f"All but {count - midnights:,} promises are midnights, which are read as dates."
        )
        return True
    unstated = midnights - int(promises.dates(midnight_is_date=False).sum())
    if unstated > 0.1 * count:
        table.note(
            f"Of {count:,} promises, {unstated:,} at midnight are read as the start of their day. "
            "If they mean the whole day, write them as dates or as 23:59:59."
        )
    return False


def _ended(frame: pl.DataFrame, name: str, moments: Moments, bad_rows: BadRows) -> pl.Series:
    """An outcome given as a date had happened by the end of that day, and perhaps no sooner."""
    ends = moments.deadlines(midnight_is_date=moments.surely_dates())
    bad_rows.add(ends < frame["ordered_at"], name, "is before the order was placed")
    bad_rows.add(
        (moments.instants <= frame["promised_at"]) & (frame["promised_at"] < ends),
        name,
        "has no time of day, and the promise is for a time on that same day. Add the time",
    )
    return ends.clip(upper_bound=moments.instants.clip(lower_bound=now())).alias(name)


def _labels(table: Table, bad_rows: BadRows) -> pl.Series:
    if not table.options.skip_bad_rows:
        return table.labels("is_late")
    labels = as_labels(table.text("is_late"))
    bad_rows.add(labels.is_null() & table.is_filled("is_late"), "is_late", NOT_A_LABEL)
    return labels
