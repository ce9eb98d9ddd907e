"""A JSON body that holds one long list, read into a frame.

As Python objects, the list would take ten times the size of the body. So each row goes into the
frame as soon as it has been parsed, and only a marker stays in its place.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
from pydantic import ValidationError

from app.errors import BadInput, TooLarge
from app.services.shared.bodies import MOST_ROWS, Body, parse_by_object, validated

ReadRow: TypeAlias = Callable[[Any], tuple[Any, ...]]
"""Raises ValidationError or BadInput for anything that is not a good row."""

_TAKEN = object()
_ROWS_A_PIECE = 10_000
_MOST_REFUSED = 1000


def read_rows(
    body: Path, model: type[Body], name: str, read_row: ReadRow, schema: pl.Schema
) -> tuple[Body, pl.DataFrame]:
    """The body with its list `name` emptied, and that list's rows in their order."""
    collector = _Collector(name, read_row, schema)
    values = parse_by_object(body, collector.take)
    listed = values.get(name) if isinstance(values, dict) else None
    if not isinstance(listed, list):
        # This raises, and names what is missing or has the wrong type.
        validated(model, {} if values is _TAKEN else values)
    assert isinstance(listed, list)
    if len(listed) > MOST_ROWS:
        raise TooLarge(f"The body has over {MOST_ROWS:,} {name}. Send less at a time.")
    rest = validated(model, values | {name: []})
    for n, row in enumerate(listed):
        if row is not _TAKEN and (faults := _faults_of(row, read_row)):
            raise BadInput.of(faults, within=[name, n])
    rows = collector.frame()
    if rows.height != len(listed):
        raise BadInput.at(name, "comes more than once in the body")
    return rest, rows


def _faults_of(row: Any, read_row: ReadRow) -> list[Any]:
    try:
        read_row(row)
    except ValidationError as error:
        return error.errors(include_input=False)
    except BadInput as error:
        return list(error.extras["errors"])
    return []


class _Collector:
    def __init__(self, name: str, read_row: ReadRow, schema: pl.Schema) -> None:
        self._name, self._read_row, self._schema = name, read_row, schema
        self._pieces: list[pl.DataFrame] = []
        self._rows: list[tuple[Any, ...]] = []
        self._refused = 0

    def take(self, sent: dict[str, Any]) -> Any:
        """An object that is no good row stays in the body, where its place can be named."""
        if self._refused > _MOST_REFUSED:
            # Only the first bad row will be named, so the others need not be kept.
            return sent if self._name in sent else None
        try:
            self._rows.append(self._read_row(sent))
        except (ValidationError, BadInput):
            self._refused += 1
            return sent
        if len(self._rows) == _ROWS_A_PIECE:
            self._end_piece()
        return _TAKEN

    def frame(self) -> pl.DataFrame:
        self._end_piece()
        return pl.concat(self._pieces)

    def _end_piece(self) -> None:
        columns = list(zip(*self._rows, strict=True)) or None
        self._pieces.append(pl.DataFrame(columns, self._schema, orient="col"))
        self._rows = []
