"""JSON Lines, JSON arrays and lists of objects, whose cells come with their types."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import from_json

from app.errors import BadInput
from app.files.cells import EXACT_WHOLE_NUMBERS
from app.files.sheet import Sheet, check_density, check_height, numbered, positions


def read_json(text: str, max_rows: int) -> Sheet:
    """One object a line, or one array of objects."""
    if text.lstrip().startswith("["):
        records = _parse(text, row=None)
        check_height(len(records), max_rows)
        return read_records(records)
    lines = pl.Series("line", [text]).str.split("\n").explode(empty_as_null=False).to_frame()
    lines = lines.with_row_index("row", offset=1).filter(pl.col("line").str.contains(r"\S"))
    check_height(lines.height, max_rows)
    records = [_parse(line, row) for row, line in lines.iter_rows()]
    return read_records(records, lines["row"].cast(pl.Int64))


def read_records(records: Sequence[Mapping[str, Any]], rows: pl.Series | None = None) -> Sheet:
    rows = numbered(1, len(records)) if rows is None else rows
    for row, record in zip(rows.to_list(), records, strict=True):
        if not isinstance(record, dict):
            raise BadInput(f'Row {row} must be a JSON object, such as {{"order_id": "A-1001"}}.')
    keys = dict.fromkeys(chain.from_iterable(records))
    check_density(len(records) * len(keys), sum(map(len, records)))
    columns, number_cells = [], {}
    for position, key in zip(positions(len(keys)), keys, strict=True):
        values = [record.get(key) for record in records]
        kinds = _kinds(values)
        if kinds in ({bool}, {int}):
            columns.append(pl.Series(position, values))
        elif kinds and kinds <= {int, float}:
            columns.append(pl.Series(position, values, dtype=pl.Float64, strict=False))
        else:
            columns.append(pl.Series(position, list(map(value_as_text, values)), dtype=pl.String))
            if float in kinds:
                numbers = [value if isinstance(value, float) else None for value in values]
                number_cells[position] = pl.Series(numbers, dtype=pl.Float64)
    headers = [value_as_text(key) or "" for key in keys]
    return Sheet(headers, pl.DataFrame(columns), rows, number_cells)


def value_as_text(value: Any) -> str | None:
    # pandas writes a missing text as NaN, the only value that differs from itself.
    if value is None or value != value:
        return None
    if isinstance(value, bool | dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _parse(text: str, row: int | None) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        if row is None:
            raise BadInput(f"The file is not JSON: {error}.") from None
        cause = str(error).replace("line 1 column", "character")
        raise BadInput(
            f"Row {row} is not JSON ({cause}). JSON Lines has one whole object on each line."
        ) from None


def _kinds(values: list[Any]) -> set[type]:
    """A whole number that is too long for a float counts as text, so that it keeps its digits."""
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and any(type(n) is int and abs(n) > EXACT_WHOLE_NUMBERS for n in values):
        kinds.add(str)
    return kinds
