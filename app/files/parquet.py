"""Parquet files."""

import os
import re
from datetime import date
from pathlib import Path

import polars as pl
import polars.selectors as cs

from app.domain import times
from app.errors import BadInput, TooLarge
from app.files.records import value_as_text
from app.files.sheet import Sheet, check_density, check_height, numbered, positions
from app.files.time_layouts import OFFSET, offset_of

# Without this, polars cannot open a file whose zone is an offset such as +05:30.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def read_parquet(path: Path, max_rows: int) -> Sheet:
    try:
        with path.open("rb") as file:
            scan = pl.scan_parquet(file)
            rows = scan.select(pl.len()).collect().item()
            check_height(rows, max_rows)
            check_density(rows * len(scan.collect_schema()), path.stat().st_size)
            file.seek(0)
            frame = pl.read_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise BadInput("The Parquet file is damaged or cut short. Export it again.") from None
    # A text is stored once however often it repeats, so a small file can stand for gigabytes.
    sizes = (cs.string().str.len_bytes(), (cs.categorical() | cs.enum()).cat.len_bytes())
    unpacked = sum(column.cast(pl.Int64).sum() for column in frame.select(sizes))
    if unpacked > max(2**30, 100 * path.stat().st_size):
        raise TooLarge("The file unpacks to over 1 GiB of text. Remove the columns not used.")
    columns = zip(frame, positions(frame.width), strict=True)
    cells = pl.DataFrame([_plain(column).alias(position) for column, position in columns])
    return Sheet(frame.columns, cells, numbered(1, frame.height))


def _plain(column: pl.Series) -> pl.Series:
    """Text, a number, a truth value or a time: what a cell of any other format can hold."""
    dtype = column.dtype
    if dtype.is_nested():
        return pl.Series(list(map(value_as_text, column.to_list())), dtype=pl.String)
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Duration:
        return column.dt.total_seconds()
    if dtype == pl.Float32 or dtype.is_decimal():
        # Converting through text keeps a 32-bit 0.3 from becoming 0.30000001.
        return column.cast(pl.String).cast(pl.Float64)
    if dtype in (pl.Date, pl.Datetime):
        return _plain_times(column)
    return column if dtype.is_numeric() or dtype == pl.Boolean else column.cast(pl.String)


def _plain_times(column: pl.Series) -> pl.Series:
    dtype, ticks = column.dtype, column.to_physical()
    if not isinstance(dtype, pl.Datetime):
        return _printable(ticks, dtype)
    zone, unit = dtype.time_zone, dtype.time_unit
    if zone and re.fullmatch(OFFSET, zone):
        # polars cannot work with such a zone, so the times become text that states the offset.
        walls = _printable(ticks, pl.Datetime(unit)).dt.offset_by(f"{offset_of(zone)}us")
        return walls.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + zone
    return _printable(ticks, dtype if zone in (None, *times.zones()) else pl.Datetime(unit, "UTC"))


def _printable(ticks: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A database's "infinity" becomes the year 9999, so that an error message can quote it."""
    if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
        return ticks.cast(dtype)
    farthest = pl.Series([date.max]).cast(dtype).to_physical()[0]
    return ticks.clip(-farthest, farthest).cast(dtype)
