"""A table's core columns: which order, when it was placed and promised, and how it ended."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from app.domain.costs import PRICES
from app.domain.times import CLOCK_SKEW, DAY, HOUR, MINUTE, SECOND, Instant, now
from app.files.bad_rows import AHEAD_OF_THE_CLOCK, BadRows
from app.files.cells import as_labels
from app.files.table import NOT_A_LABEL, Table
from app.files.time_columns import TimeColumn
from app.ml.data.column_reasons import because
from app.ml.data.history import History
from app.ml.data.schema import CORE, Column

NOT_FIELDS = (*CORE, "is_late", *PRICES)

_ENDS = ("delivered_at", "cancelled_at")
_UNITS = {"minutes": MINUTE, "hours": HOUR, "days": DAY}
_LONGEST_DURATION = 3650 * DAY


@dataclass(frozen=True)
class Core:
    """The good rows of a table.

    `frame` has the five core columns, each row's `_index` in the table, and any of the orders' own
    prices that the table has.
    """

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
    fields: Collection[str] = (),
) -> Core:
    """`required` columns may have no blanks. `date_promises` of None goes by the column itself.

    A column that is named like a price, but is among the model's `fields`, is not read as a price.
    """
    unit = table.options.durations
    durations = [name for name in ("promised_at", "delivered_at") if unit and name in table]
    if durations:
        table.require(["ordered_at"], "With --durations, the other times are counted from it.")
        required = required | {"ordered_at"}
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
        name: bad_rows.time_column(name, required=name in required, past=name != "promised_at")
        for name in CORE[1:]
        if name in table and name not in durations
    }
    frame = frame.with_columns(column.instants.alias(name) for name, column in read.items())
    for name in durations:
        elapsed = _duration(table, name, bad_rows, required=name in required)
        frame = frame.with_columns((pl.col("ordered_at") + elapsed).alias(name))
    if "delivered_at" in durations:
        bad_rows.add(frame["delivered_at"] > now() + CLOCK_SKEW, "delivered_at", AHEAD_OF_THE_CLOCK)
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
    frame = frame.with_columns(
        bad_rows.amounts(name, "a price") for name in PRICES if name in table and name not in fields
    )
    good = bad_rows.good_rows()
    frame = frame.filter(good)
    latest = frame.select(pl.max("_latest")).item()
    as_of = table.options.as_of
    return Core(
        table.keep(good),
        frame.drop("_latest"),
        latest if as_of is None else as_of,
        bool(date_promises),
    )


def made_up_ids(table: Table) -> pl.Series:
    """Ids for a file that has none, from each order's time as it is written.

    A later export of the same orders gets the same ids. They start with a space, which is removed
    from every id that we receive, so no real order can have one of them.
    """
    table.note(
        "There is no order_id, so the orders are named by their times, and match no live order or "
        'event. If the file has ids, say so: --column order_id="its header".'
    )
    placed = pl.col("wall")
    made_up = pl.format(
        " unnamed-{}-{}",
        placed.cast(pl.Datetime("us")).dt.to_string("%Y%m%dT%H%M%S%.f"),
        placed.cum_count().over(placed),
    )
    return table.time_column("ordered_at").written.select(made_up).to_series()


def report_on_core(history: History, *, by_times: bool) -> list[Column]:
    """How each of `NOT_FIELDS` is read."""
    promise = "promised_date" if history.date_promises else "promised_at"
    return [
        Column.of("order_id", None, because("order_id")),
        Column.of("ordered_at", "time", because("ordered_at")),
        Column.of("promised_at", "time", because(promise)),
        *(Column.of(name, "time", because(name)) for name in _ENDS),
        Column.of("is_late", None, because("is_late_unused"))
        if by_times
        else Column.of("is_late", "category", because("is_late")),
        *(Column.of(name, "price", because("price")) for name in PRICES),
    ]


def _duration(table: Table, name: str, bad_rows: BadRows, *, required: bool) -> pl.Series:
    """In microseconds, rounded to the second."""
    unit = str(table.options.durations)
    elapsed = bad_rows.amounts(name, f"a number of {unit}", required=required) * _UNITS[unit]
    bad_rows.add(elapsed > _LONGEST_DURATION, name, f"{unit} is over ten years. Check --durations")
    return (elapsed.clip(upper_bound=_LONGEST_DURATION) / SECOND).round().cast(pl.Int64) * SECOND


def _holds_dates(table: Table, promises: TimeColumn) -> bool:
    """Midnights mean whole days if nearly all promises are midnights, even if a few have a time."""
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


def _ended(frame: pl.DataFrame, name: str, column: TimeColumn, bad_rows: BadRows) -> pl.Series:
    """An outcome given as a date counts as the end of that day, or as now if the day is today."""
    ends = column.happened_by()
    bad_rows.add(ends < frame["ordered_at"], name, "is before the order was placed")
    bad_rows.add(
        (column.instants <= frame["promised_at"]) & (frame["promised_at"] < ends),
        name,
        "has no time of day, and the promise is for a time on that same day. Add the time",
    )
    return ends.clip(upper_bound=column.instants.clip(lower_bound=now())).alias(name)


def _labels(table: Table, bad_rows: BadRows) -> pl.Series:
    if not table.options.skip_bad_rows:
        return table.labels("is_late")
    labels = as_labels(table.text("is_late"))
    bad_rows.add(labels.is_null() & table.is_filled("is_late"), "is_late", NOT_A_LABEL)
    return labels
