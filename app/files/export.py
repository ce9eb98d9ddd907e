"""Writing a table for people to open, and for us to read back."""

import secrets
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import IO, Literal, TypeAlias

import polars as pl
import polars.selectors as cs
import xlsxwriter

from app.domain.contacts import contact_kind, looks_like_contact
from app.errors import BadInput, TooLarge, Unavailable
from app.files.cells import apply, spread
from app.files.numbers import EITHER_WAY

Format: TypeAlias = Literal["csv", "tsv", "xlsx", "parquet", "jsonl"]

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "jsonl": "application/x-ndjson",
}

_EXCEL_ROWS = 1_048_575
_EXCEL_WHOLE_NUMBERS = 10**15
_LOCAL_TIME = "%Y-%m-%d %H:%M:%S%.f"
_MISNAMED = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
_LIKE_A_FORMULA = r"^'*[=+\-@\t\r]|^'+0"
_NEGATIVE_NUMBER = r"^-[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?$"


def format_of(path: Path) -> Format:
    for format in MEDIA_TYPES:
        if path.suffix.lower() == f".{format}":
            return format
    endings = ", ".join(f".{format}" for format in MEDIA_TYPES)
    raise BadInput(
        f"Cannot tell which format {path.name} should be. End its name with one of {endings}."
    )


def write_table(frame: pl.DataFrame, path: Path, format: Format, timezone: str) -> None:
    """The file is written whole or not at all. Times with no zone are already the business's."""
    if format == "xlsx" and frame.height > _EXCEL_ROWS:
        raise TooLarge(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows, and there are {frame.height:,}. "
            "Choose CSV or Parquet, or a shorter period."
        )
    local = frame.with_columns(cs.datetime(time_zone="*").dt.convert_time_zone(timezone))
    draft = path.parent / f".latecall-{secrets.token_hex(8)}.part"
    try:
        with draft.open("xb") as file:
            _WRITERS[format](local, file)
        draft.replace(path)
    except (OSError, xlsxwriter.exceptions.FileCreateError) as error:
        cause = getattr(error, "strerror", None) or error
        is_misnamed = isinstance(error, _MISNAMED)
        raise (BadInput if is_misnamed else Unavailable)(f"Cannot write {path}: {cause}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def _write_delimited(frame: pl.DataFrame, file: IO[bytes], separator: str) -> None:
    headers = _kept_as_text(pl.Series(frame.columns, dtype=pl.String))
    cells = pl.DataFrame(
        [_for_csv(column).alias(header) for column, header in zip(frame, headers, strict=True)]
    )
    # Without the byte-order mark, Excel shows Vietnamese as rubbish.
    cells.write_csv(file, separator=separator, include_bom=True)


def _for_csv(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return _time_as_text(column)
    if column.dtype.is_float():
        text = column.cast(pl.String)
        # A fourth decimal shows that the point in 1.234 is not a thousands mark.
        return text + "0" if text.str.contains(EITHER_WAY).all() else column
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _kept_as_text(column.cast(pl.String))
    return column


def _kept_as_text(text: pl.Series) -> pl.Series:
    """An apostrophe stops a spreadsheet from running a cell, or dropping a phone number's zero."""
    cell = pl.first()
    at_risk = cell.str.contains(_LIKE_A_FORMULA) & ~cell.str.contains(_NEGATIVE_NUMBER)
    if _holds_phones(text):
        at_risk |= cell.str.starts_with("0")
    return apply(text, pl.when(at_risk).then("'" + cell).otherwise(cell))


def _holds_phones(text: pl.Series) -> bool:
    sample = spread(text.drop_nulls(), 100)
    by_shape = text.name != "order_id" and sum(map(looks_like_contact, sample)) * 2 > len(sample)
    return by_shape or contact_kind(text.name) == "phone"


def _time_as_text(column: pl.Series) -> pl.Series:
    local = column.dt.to_string(_LOCAL_TIME)
    repeated = _in_repeated_hour(column)
    return (
        column.dt.to_string(f"{_LOCAL_TIME}%:z").zip_with(repeated, local)
        if repeated.any()
        else local
    )


def _in_repeated_hour(column: pl.Series) -> pl.Series:
    """The second time the clock shows an hour, only the offset tells it from the first."""
    zone = column.dtype.time_zone if isinstance(column.dtype, pl.Datetime) else None
    earlier = column.dt.replace_time_zone(None).dt.replace_time_zone(zone, ambiguous="earliest")
    return (earlier != column).fill_null(False)


def _write_parquet(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """By way of memory: polars would report a full disk as a fault in the data."""
    frame.write_parquet(packed := BytesIO())
    file.write(packed.getbuffer())


def _write_workbook(frame: pl.DataFrame, file: IO[bytes]) -> None:
    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "use_zip64": True,
    }
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        # `write` would still take "{=…}" for an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        styles = [book.add_format({"num_format": _number_format(column)}) for column in frame]
        for place, column in enumerate(frame):
            sheet.set_column(
                place, place, max(len(column.name) + 2, 23 if column.dtype == pl.Datetime else 14)
            )
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for start in range(0, frame.height, 10_000):
            columns = map(_for_workbook, frame.slice(start, 10_000))
            for row, values in enumerate(zip(*columns, strict=True), start + 1):
                for place, value in enumerate(values):
                    if value is not None:
                        sheet.write(row, place, value, styles[place])


def _number_format(column: pl.Series) -> str:
    if column.dtype == pl.Datetime:
        # Shown to the second, the end of a day would round to the next.
        return "yyyy-mm-dd hh:mm:ss" + (".000" if column.dt.microsecond().max() else "")
    if column.dtype == pl.Date:
        return "yyyy-mm-dd"
    return "0" if column.dtype.is_integer() else "@" if column.dtype == pl.String else "General"


def _for_workbook(column: pl.Series) -> list[object]:
    if column.dtype == pl.Datetime:
        walls = column.dt.replace_time_zone(None).dt.truncate("1ms")
        cells = zip(walls, _time_as_text(column), _in_repeated_hour(column), strict=True)
        return [text if is_repeated else wall for wall, text, is_repeated in cells]
    if column.dtype.is_integer():
        return [str(n) if n and abs(n) >= _EXCEL_WHOLE_NUMBERS else n for n in column.to_list()]
    if column.dtype.is_float():
        return apply(column, pl.when(pl.first().is_finite()).then(pl.first())).to_list()
    return column.to_list()


_WRITERS: dict[Format, Callable[[pl.DataFrame, IO[bytes]], None]] = {
    "csv": lambda frame, file: _write_delimited(frame, file, ","),
    "tsv": lambda frame, file: _write_delimited(frame, file, "\t"),
    "xlsx": _write_workbook,
    "parquet": _write_parquet,
    "jsonl": lambda frame, file: frame.write_ndjson(file),
}
