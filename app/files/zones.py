"""Whole columns between instants and wall-clock times, both in microseconds.

polars has zone data of its own, which may be older or newer than Python's. These functions use
`domain.times` instead, so that a time in a file and the same time in a request always agree.
"""

from collections.abc import Callable
from datetime import date

import polars as pl

from app.domain import times
from app.domain.times import DAY

EARLIEST, LATEST = (
    (date(year, 1, 1) - date(1970, 1, 1)).days * DAY
    for year in (times.YEARS.start, times.YEARS.stop)
)


def to_wall(instants: pl.Series, zone: str) -> pl.Series:
    return instants + _shifts(instants, lambda instant: times.utc_offset(instant, zone))


def to_instants(walls: pl.Series, zone: str) -> pl.Series:
    return walls + _shifts(walls, lambda wall: times.from_wall_clock(wall, zone) - wall)


def _shifts(values: pl.Series, shift: Callable[[int], int]) -> pl.Series:
    """`shift` of each value. It is called for single values only on the day of a clock change."""
    values = values.clip(EARLIEST, LATEST)
    days = values // DAY
    distinct = days.drop_nulls().unique()
    ends = ((shift(day * DAY), shift((day + 1) * DAY - 1)) for day in distinct)
    all_day = pl.Series([first if first == last else None for first, last in ends], dtype=pl.Int64)
    shifts = days.replace_strict(distinct, all_day, default=None, return_dtype=pl.Int64)
    at_a_change = (shifts.is_null() & values.is_not_null()).arg_true()
    return shifts.scatter(at_a_change, pl.Series(map(shift, values[at_a_change]), dtype=pl.Int64))
