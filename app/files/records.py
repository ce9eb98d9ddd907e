"""Tables whose cells come with their types: Parquet, JSON Lines and JSON objects."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from app.errors import BadInput, TooLarge
from app.files.cells import EXACT_WHOLE_NUMBERS
from app.files.numbers import EITHER_WAY
from app.files.sheet import Sheet, check_density, check_height, numbered, positions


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
    return _sheet(frame, numbered(1, frame.height))


def read_json(text: str, max_rows: int) -> Sheet:
    """One object a line, or one array of objects."""
    if text.lstrip().startswith("["):
        records = _parse(text, first_line=1)
        check_height(len(records), max_rows)
        return read_records(records)
    lines = pl.Series("line", [text]).str.split("\n").explode(empty_as_null=False).to_frame()
    lines = lines.with_row_index("row", offset=1).filter(pl.col("line").str.contains(r"\S"))
    check_height(lines.height, max_rows)
    rows = lines["row"].cast(pl.Int64)
    # Deep nesting would overflow the stack of the quick reader.
    is_flat = lines["line"].str.count_matches(r"[\[{]").max() == 1
    sheet = _read_flat_lines(text.encode(errors="replace"), rows) if is_flat else None
    return sheet or read_records([_parse(line, row) for row, line in lines.iter_rows()], rows)


def read_records(records: Sequence[Mapping[str, Any]], rows: pl.Series | None = None) -> Sheet:
    rows = numbered(1, len(records)) if rows is None else rows
    keys: dict[str, None] = {}
    for row, record in zip(rows.to_list(), records, strict=True):
        if not isinstance(record, Mapping):
            raise BadInput(f'Row {row} must be a JSON object, such as {{"order_id": "A-1001"}}.')
        keys.update(dict.fromkeys(record))
    check_density(len(records) * len(keys), sum(map(len, records)))
    columns, true_numbers = [], {}
    for position, key in zip(positions(len(keys)), keys, strict=True):
        values = [record.get(key) for record in records]
        kinds = set(map(_kind, values)) - {type(None)}
        if kinds in ({bool}, {int}):
            columns.append(pl.Series(position, values))
        elif kinds and kinds <= {int, float}:
            columns.append(pl.Series(position, values, dtype=pl.Float64, strict=False))
        else:
            columns.append(pl.Series(position, list(map(_text, values)), dtype=pl.String))
            if float in kinds:
                numbers = [value if isinstance(value, float) else None for value in values]
                true_numbers[position] = pl.Series(numbers, dtype=pl.Float64)
    return Sheet([_text(key) or "" for key in keys], pl.DataFrame(columns), rows, true_numbers)


def _read_flat_lines(content: bytes, rows: pl.Series) -> Sheet | None:
    """None where reading line by line would do better: it names a faulty row, and in a mixed
    column it tells the number 1.234 from the text "1.234".
    """
    try:
        schema = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
        check_density(len(rows) * len(schema), len(content))
        sheet = _sheet(pl.read_ndjson(content, schema=schema), rows)
    except pl.exceptions.PolarsError:
        return None
    in_doubt = any(
        text.str.contains(EITHER_WAY).any() for text in sheet.cells.select(pl.col(pl.String))
    )
    return None if in_doubt or sheet.cells.height != len(rows) else sheet


def _parse(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"Row {first_line + error.lineno - 1} is not JSON ({error.msg}, at character "
            f"{error.colno}). JSON Lines has one whole object on each line."
        ) from None
    except (RecursionError, ValueError):
        raise BadInput(
            f"Row {first_line} is nested too deeply, or has too long a number."
        ) from None


def _kind(value: Any) -> type:
    """A whole number too long for a float keeps its digits as text."""
    return str if type(value) is int and abs(value) > EXACT_WHOLE_NUMBERS else type(value)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = (
        json.dumps(value, ensure_ascii=False, default=str)
        if isinstance(value, bool | dict | list)
        else str(value)
    )
    return text if text.isascii() else text.encode(errors="replace").decode()


def _sheet(frame: pl.DataFrame, rows: pl.Series) -> Sheet:
    plain = [
        _plain(column.alias(name))
        for column, name in zip(frame, positions(frame.width), strict=True)
    ]
    return Sheet(frame.columns, pl.DataFrame(plain), rows)


def _plain(column: pl.Series) -> pl.Series:
    """Text, a number, a truth value or a time: what a cell of any other format can hold."""
    dtype = column.dtype
    if dtype.is_nested():
        return pl.Series(column.name, list(map(_text, column.to_list())), dtype=pl.String)
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Duration:
        return column.dt.total_seconds()
    if dtype == pl.Float32 or dtype.is_decimal():
        # By way of text, so that a 32-bit 0.3 stays 0.3.
        return column.cast(pl.String).cast(pl.Float64)
    if dtype == pl.Date or (isinstance(dtype, pl.Datetime) and dtype.time_unit != "ns"):
        # A database's "infinity" must be refused by its row, and cannot even be printed.
        farthest = pl.Series([date.max]).cast(dtype).to_physical()[0]
        return column.to_physical().clip(-farthest, farthest).cast(dtype)
    is_plain = dtype.is_numeric() or dtype in (pl.Boolean, pl.Datetime)
    return column if is_plain else column.cast(pl.String)
