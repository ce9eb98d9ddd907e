"""Rows that cannot be used: they stop the command, named, unless it was told to skip them."""

import polars as pl

from app.domain import times
from app.errors import BadInput
from app.files import questions
from app.files.cells import share
from app.files.numbers import as_fractions
from app.files.sheet import name_rows
from app.files.table import NOT_A_TIME, Table
from app.files.time_columns import TimeColumn

AHEAD_OF_THE_CLOCK = (
    "is over five minutes ahead of the clock. Check it, --timezone and --date-order"
)

_LONGEST_ID = 200
_MAY_BE_A_DURATION = (
    "is not a date or time. If it is the time since the order was placed, say so with "
    "--durations minutes, hours or days"
)


class BadRows:
    """Collects every kind of fault, so that one run tells the user everything to correct."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._found: list[tuple[pl.Series, str, str]] = []
        self._bad = pl.repeat(False, len(table), eager=True)

    def add(self, wrong: pl.Series, name: str, problem: str) -> None:
        """A row is named once, for its first fault."""
        wrong = wrong.fill_null(False) & ~self._bad
        if wrong.any():
            self._found.append((wrong, name, problem))
            self._bad |= wrong

    def order_ids(self, *, required: bool = True) -> pl.Series:
        ids = self._table.identifiers("order_id")
        self.add(ids.is_null() & required, "order_id", "does not name an order. Fill it in")
        self.add(
            ids.str.len_chars() > _LONGEST_ID, "order_id", f"is over {_LONGEST_ID} characters long"
        )
        return ids

    def time_column(self, name: str, *, required: bool = False, past: bool = True) -> TimeColumn:
        column = self._table.time_column(name)
        if column.instants.has_nulls():
            unread = column.instants.is_null() & (self._table.is_filled(name) | required)
            if name in ("promised_at", "delivered_at") and unread.any():
                is_number = as_fractions(self._table.text(name)).is_not_null()
                if share((is_number & unread).filter(self._table.is_filled(name))) > 0.5:
                    self.add(unread, name, _MAY_BE_A_DURATION)
            self.add(unread, name, NOT_A_TIME)
        if past:
            self.add(column.instants > times.now() + times.CLOCK_SKEW, name, AHEAD_OF_THE_CLOCK)
        return column

    def happened_at(self, name: str, *, required: bool = False) -> pl.Series:
        """The instants of a column of outcomes or events."""
        column = self.time_column(name, required=required)
        if column.surely_dates():
            self._table.note(f"{name} has dates without times. Each is read as the end of its day.")
        return column.happened_by().alias(name)

    def amounts(self, name: str, what: str, *, required: bool = False) -> pl.Series:
        """Numbers that cannot be negative. `what` is what each should be, such as "a price"."""
        values = self._table.readable_numbers(name)
        unread = values.is_null() & (self._table.is_filled(name) | required)
        self.add(unread | (values < 0), name, f"is not {what}. Write a number from 0 up")
        return values.clip(lower_bound=0)

    def good_rows(self) -> pl.Series:
        """A mask of the good rows. If there are bad ones, raises unless told to skip them."""
        table = self._table
        if not self._found:
            return ~self._bad
        described = " ".join(table.describe(*found) for found in self._found)
        if table.options.skip_bad_rows and not self._bad.all():
            table.note(f"Skipped {self._bad.sum():,} of {len(table):,} rows. {described}")
            return ~self._bad
        faults = [fault for found in self._found for fault in table.faults(*found)]
        for wrong, name, problem in self._found:
            if problem == _MAY_BE_A_DURATION:
                asked = table.asking(questions.DURATIONS, wrong, name)
                raise BadInput(described, errors=faults, question=asked)
        if self._bad.all():
            raise BadInput(described, errors=faults)
        advice = "To leave such rows out, use --skip-bad-rows."
        raise BadInput(f"{described} {advice}", errors=faults, question=questions.SKIP_BAD_ROWS)


def without_repeats(table: Table, orders: pl.DataFrame) -> pl.Series:
    """Which rows to keep, so that each order counts once. `orders` is the table's rows, typed."""
    ids = orders["order_id"]
    if ids.drop_nulls().n_unique() == ids.count():
        return pl.repeat(True, len(table), eager=True)
    is_repeat = (
        ids.is_not_null() & orders.select(~pl.struct(pl.all()).is_first_distinct()).to_series()
    )
    distinct = orders.filter(~is_repeat).drop_nulls("order_id")
    disputed = distinct.filter(pl.col("order_id").is_duplicated())
    bad_rows = BadRows(table)
    if disputed.height:
        versions = disputed.filter(pl.col("order_id") == disputed["order_id"][0])
        differing = ", ".join(column.name for column in versions if column.n_unique() > 1)
        bad_rows.add(
            ids.is_in(disputed["order_id"].implode()),
            "order_id",
            f"comes more than once, with different {differing}. Keep one row for each order",
        )
    good = bad_rows.good_rows()
    if (repeats := is_repeat & good).any():
        rows = name_rows(table.row_numbers.filter(repeats))
        table.note(f"Each order counts once, though it comes again in {rows}.")
    return good & ~is_repeat
