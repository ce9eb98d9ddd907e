"""A column of times as instants, whether it holds text, dates or a spreadsheet's serial numbers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from itertools import islice

import polars as pl

from app.domain import times
from app.domain.times import DAY, SECOND
from app.files import zones
from app.files.cells import sample_of
from app.files.numbers import as_fractions
from app.files.options import DateOrder
from app.files.time_layouts import (
    OFFSET,
    WRITTEN_TIME,
    Layout,
    layout_of,
    refuse_half_converted,
    tidy_times,
)

_EPOCH = date(1970, 1, 1)
_SERIAL_EPOCH = (_EPOCH - date(1899, 12, 30)).days
_USUAL_LAYOUTS = 3
_MOST_SHAPES = 1000
_NO_OFFSET = pl.lit(None, pl.Int64)


@dataclass(frozen=True)
class TimeColumn:
    """`written` has each cell's `wall` clock, its `offset` if it states one, and `is_date`."""

    written: pl.DataFrame
    zone: str

    @cached_property
    def instants(self) -> pl.Series:
        """Null for a blank cell, and for an unreadable one."""
        wall, offset = self.written["wall"], self.written["offset"]
        if offset.null_count() == wall.null_count():
            return wall - offset
        return (wall - offset).fill_null(zones.to_instants(wall, self.zone))

    @cached_property
    def midnights(self) -> pl.Series:
        """The day of each cell that is a midnight, as written or in the business's zone."""
        wall = self.written["wall"]
        days = (wall // DAY).set((wall % DAY != 0).fill_null(False), None)
        if self.written["offset"].null_count() < len(wall):
            day = zones.to_wall(self.instants, self.zone) // DAY
            starts = _per_day(day, self.zone, times.day_start)
            days = days.fill_null(day.set((starts != self.instants).fill_null(False), None))
        return days

    def all_midnights(self) -> bool:
        return self.midnights.null_count() == self.instants.null_count() < self.written.height

    def surely_dates(self) -> bool:
        """Whether every time is a midnight, and there are too many for that to be chance."""
        return self.all_midnights() and self.instants.count() > 2

    def dates(self, *, midnight_is_date: bool) -> pl.Series:
        """Which cells stand for a whole day."""
        stated = self.written["is_date"].fill_null(False)
        return self.midnights.is_not_null() & (stated | midnight_is_date)

    def deadlines(self, *, midnight_is_date: bool) -> pl.Series:
        """Instants, with each date running to the end of its day."""
        ends = _per_day(self.midnights, self.zone, times.day_end)
        return ends.zip_with(self.dates(midnight_is_date=midnight_is_date), self.instants)

    def happened_by(self) -> pl.Series:
        """For something that has happened, a date shows only that it had by the end of that day."""
        return self.deadlines(midnight_is_date=self.surely_dates())


def from_temporal(cells: pl.Series, zone: str) -> TimeColumn:
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        wall = zones.to_wall(cells.dt.epoch("us"), cells.dtype.time_zone)
        offset = pl.lit(wall - cells.dt.epoch("us"))
    else:
        wall, offset = cells.dt.epoch("us"), _NO_OFFSET
    return TimeColumn(_written(wall, offset, is_date=cells.dtype == pl.Date), zone)


def from_text(text: pl.Series, zone: str, order: Callable[[], DateOrder]) -> TimeColumn:
    order = cache(order)
    pending = text.alias("cell").to_frame().with_row_index().drop_nulls()
    usual = Counter(layout_of(cell, order) for cell in sample_of(pending["cell"], 30).to_list())
    parts = []
    for layout in filter(None, dict(usual.most_common(_USUAL_LAYOUTS))):
        read = _in_layout(pending, layout)
        parts.append(read.drop_nulls("wall"))
        pending = pending.filter(read["wall"].is_null())
    if pending.height or not parts:
        parts += _one_shape_at_a_time(pending, order)
    if len(parts) > 1:
        refuse_half_converted(text)
    found = pl.concat(parts)
    blank = found.drop("index").clear(len(text)).rechunk()
    return TimeColumn(pl.DataFrame([c.scatter(found["index"], found[c.name]) for c in blank]), zone)


def _one_shape_at_a_time(
    pending: pl.DataFrame, order: Callable[[], DateOrder]
) -> list[pl.DataFrame]:
    parts = [
        from_numbers(as_fractions(pending["cell"]))
        .with_columns(pending["index"])
        .drop_nulls("wall")
    ]
    cell = pl.col("cell")
    timelike = pending.with_columns(tidy_times(pending["cell"])).filter(
        cell.str.contains(WRITTEN_TIME)
    )
    shapes = timelike.group_by(
        shape=cell.str.replace_all("[0-9]", "0"), zone=cell.str.extract(rf":\d\d[^+-]*?({OFFSET})$")
    )
    for _, alike in islice(shapes, _MOST_SHAPES):
        if layout := layout_of(alike["cell"][0], order):
            parts.append(_in_layout(alike, layout))
    return parts


def _in_layout(pending: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    wall = pending["cell"].str.to_datetime(
        layout.format, time_unit="us", strict=False, cache=not layout.has_clock
    )
    read = _written(
        wall.dt.epoch("us"), pl.lit(layout.offset, pl.Int64), is_date=not layout.has_clock
    )
    return read.with_columns(pending["index"])


def from_numbers(numbers: pl.Series) -> pl.DataFrame:
    """A spreadsheet's days, 20261231, or Unix seconds or milliseconds: their ranges do not meet."""
    number = pl.first()
    serial = ((number - _SERIAL_EPOCH) * (DAY // SECOND)).round().cast(
        pl.Int64, strict=False
    ) * SECOND
    compact = (
        number.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    )
    unix = pl.when(number < 1e10).then(number * SECOND).otherwise(number * 1000).round()
    is_unix = number.is_between(1e9, 5e9) | number.is_between(1e12, 5e12)
    read = numbers.to_frame().select(
        wall=pl.when(number.is_between(0, 1e6))
        .then(serial)
        .when(number.is_between(1e7, 1e8))
        .then(compact.dt.epoch("us"))
        .when(is_unix)
        .then(unix.cast(pl.Int64, strict=False)),
        offset=pl.when(is_unix).then(pl.lit(0, pl.Int64)),
    )
    return _written(read["wall"], pl.lit(read["offset"]), is_date=False)


def _written(wall: pl.Series, offset: pl.Expr, *, is_date: bool) -> pl.DataFrame:
    credible = pl.col("wall").is_between(zones.EARLIEST, zones.LATEST, closed="left")
    return (
        wall.alias("wall")
        .to_frame()
        .select(
            wall=pl.when(credible).then("wall"),
            offset=pl.when(credible).then(offset),
            is_date=pl.when(credible).then(is_date),
        )
    )


def _per_day(days: pl.Series, zone: str, instant_of: Callable[[date, str], int]) -> pl.Series:
    distinct = days.drop_nulls().unique()
    instants = pl.Series([instant_of(day, zone) for day in distinct.cast(pl.Date)], dtype=pl.Int64)
    return days.replace_strict(distinct, instants, default=None, return_dtype=pl.Int64)
