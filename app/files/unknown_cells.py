"""Notes about the cells that could not be read, and so count as unknown."""

from collections.abc import Mapping

import polars as pl

from app.files.sheet import name_rows


class UnknownCells:
    """Columns that have the same word for unknown, such as "?", share one of the `notes`."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._rows: dict[tuple[str, str], dict[str, pl.Series]] = {}

    def add(self, name: str, rows: pl.Series, *, kind: str, example: str) -> None:
        """These rows of the column are not of this `kind`, such as "a number"."""
        alike = self._rows.setdefault((kind, example), {})
        if alike:
            self._notes.remove(_note(alike, kind, example))
        alike[name] = rows
        self._notes.append(_note(alike, kind, example))


def _note(rows_by_column: Mapping[str, pl.Series], kind: str, example: str) -> str:
    names, rows = list(rows_by_column), list(rows_by_column.values())
    more = f" and {len(names) - 3:,} more columns" if len(names) > 4 else ""
    where = name_rows(rows[0]) + (f" of {names[0]}" if len(names) > 1 else "")
    return (
        f"{', '.join(names[:3] if more else names)}{more}: {sum(map(len, rows)):,} read as "
        f"unknown for not being {kind}, such as {example} ({where})."
    )
