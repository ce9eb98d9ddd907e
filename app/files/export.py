"""Writing a table for people to open, and for us to read back."""

import secrets
from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import IO, Literal, TypeAlias

import polars as pl
import polars.selectors as cs
import xlsxwriter

from app.domain.contacts import contact_kind, looks_like_contact
from app.domain.times import MINUTE, SECOND
from app.errors import BadInput, TooLarge, Unavailable
from app.files import zones
from app.files.cells import apply, sample_of
from app.files.numbers import EITHER_WAY, finite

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
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.f"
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


def write_table(
    frame: pl.DataFrame, path: Path, format: Format, timezone: str, *, shares: Collection[str] = ()
) -> None:
    """The file is written whole or not at all. Times with no zone are already the business's.

    A workbook shows the columns named in `shares` as percentages.
    """
    if format == "xlsx" and frame.height > _EXCEL_ROWS:
        raise TooLarge(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows, and there are {frame.height:,}. "
            "Choose CSV or Parquet, or a shorter period."
        )
    draft = path.parent / f".latecall-{secrets.token_hex(8)}.part"
    try:
        with draft.open("xb") as file:
            match format:
                case "csv" | "tsv":
                    _write_delimited(frame, file, timezone, "," if format == "csv" else "\t")
                case "xlsx":
                    _write_workbook(frame, file, timezone, shares)
                case "parquet":
                    _write_parquet(frame, file, timezone)
                case "jsonl":
                    _write_json_lines(frame, file, timezone)
        draft.replace(path)
    except (OSError, xlsxwriter.exceptions.FileCreateError) as error:
        cause = getattr(error, "strerror", None) or error
        is_misnamed = isinstance(error, _MISNAMED)
        raise (BadInput if is_misnamed else Unavailable)(f"Cannot write {path}: {cause}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def _write_delimited(frame: pl.DataFrame, file: IO[bytes], zone: str, separator: str) -> None:
    headers = _kept_as_text(pl.Series(frame.columns, dtype=pl.String))
    cells = pl.DataFrame(
        [
            _for_csv(column, zone).alias(header)
            for column, header in zip(frame, headers, strict=True)
        ]
    )
    # Without the byte-order mark, Excel shows accented letters wrongly.
    cells.write_csv(file, separator=separator, include_bom=True)


def _for_csv(column: pl.Series, zone: str) -> pl.Series:
    if column.dtype == pl.Datetime:
        return _time_as_text(_local_times(column, zone))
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
    sample = sample_of(text.drop_nulls(), 100)
    by_shape = text.name != "order_id" and sum(map(looks_like_contact, sample)) * 2 > len(sample)
    return by_shape or contact_kind(text.name) == "phone"


def _has_zone(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is not None


def _local_times(column: pl.Series, zone: str) -> pl.DataFrame:
    """Each time's `wall` clock, its `offset` as text, and whether it `needs_offset`.

    When clocks go back, they show one hour twice. Only the offset tells the second from the first.
    """
    if not _has_zone(column):
        return pl.DataFrame({"wall": column, "offset": "", "needs_offset": False})
    instants = column.dt.epoch("us")
    walls = zones.to_wall(instants, zone)
    offsets = (walls - instants) // MINUTE
    texts = {
        minutes: f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        for minutes in offsets.drop_nulls().unique()
    }
    return pl.DataFrame(
        {
            "wall": walls.cast(pl.Datetime("us")),
            "offset": offsets.replace_strict(texts, default="", return_dtype=pl.String),
            "needs_offset": (zones.to_instants(walls, zone) != instants).fill_null(False),
        }
    )


def _time_as_text(local: pl.DataFrame) -> pl.Series:
    text = local["wall"].dt.to_string(_LOCAL_TIME)
    return (text + local["offset"]).zip_with(local["needs_offset"], text)


def _write_json_lines(frame: pl.DataFrame, file: IO[bytes], zone: str) -> None:
    zoned = {column.name: _local_times(column, zone) for column in frame if _has_zone(column)}
    frame.with_columns(
        (local["wall"].dt.to_string(_ISO_TIME) + local["offset"]).alias(name)
        for name, local in zoned.items()
    ).write_ndjson(file)


def _write_parquet(frame: pl.DataFrame, file: IO[bytes], zone: str) -> None:
    """It is made in memory first, because polars reports a full disk as a fault in the data."""
    # Parquet holds instants, so this only labels them, and uses no zone data.
    labelled = frame.with_columns(cs.datetime(time_zone="*").dt.convert_time_zone(zone))
    labelled.write_parquet(packed := BytesIO())
    file.write(packed.getbuffer())


def _write_workbook(
    frame: pl.DataFrame, file: IO[bytes], zone: str, shares: Collection[str]
) -> None:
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
        formats = ("0.0%" if column.name in shares else _number_format(column) for column in frame)
        styles = [book.add_format({"num_format": shown}) for shown in formats]
        for place, column in enumerate(frame):
            sheet.set_column(
                place, place, max(len(column.name) + 2, 23 if column.dtype == pl.Datetime else 18)
            )
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for start in range(0, frame.height, 10_000):
            columns = (_for_workbook(column, zone) for column in frame.slice(start, 10_000))
            for row, values in enumerate(zip(*columns, strict=True), start + 1):
                for place, value in enumerate(values):
                    if value is not None:
                        sheet.write(row, place, value, styles[place])


def _number_format(column: pl.Series) -> str:
    if column.dtype == pl.Datetime:
        # Shown to the second, the end of a day would round to the next.
        return "yyyy-mm-dd hh:mm:ss" + (".000" if (column.dt.epoch("us") % SECOND).max() else "")
    if column.dtype == pl.Date:
        return "yyyy-mm-dd"
    if column.dtype.is_float():
        # A format changes only what is shown. The cell keeps the full value.
        known = finite(column).drop_nulls()
        if (known == known.round()).all():
            return "#,##0"
        return "#,##0.00" if (known.abs() >= 1000).any() else "0.00##"
    return "0" if column.dtype.is_integer() else "@" if column.dtype == pl.String else "General"


def _for_workbook(column: pl.Series, zone: str) -> list[object]:
    if column.dtype == pl.Datetime:
        local = _local_times(column, zone)
        walls = local["wall"].dt.truncate("1ms")
        cells = zip(walls, _time_as_text(local), local["needs_offset"], strict=True)
        return [text if needs_offset else wall for wall, text, needs_offset in cells]
    if column.dtype.is_integer():
        return [str(n) if n and abs(n) >= _EXCEL_WHOLE_NUMBERS else n for n in column.to_list()]
    if column.dtype.is_float():
        return finite(column).to_list()
    return column.to_list()
