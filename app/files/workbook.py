"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from typing import Literal, NamedTuple

import fastexcel
import polars as pl

from app.errors import BadInput
from app.files.cells import EXACT_WHOLE_NUMBERS
from app.files.options import FileOptions
from app.files.sheet import (
    HEADER_WITHIN,
    Sheet,
    find_header,
    known_names,
    numbered,
    positions,
)
from app.files.workbook_checks import Place, damaged, inspect

_ERROR = "#ERROR!"
# The day that the library gives to a cell with only a time.
_NO_DAY = "1899-12-31 "
_TIME_CELL = "%Y-%m-%d %H:%M:%S%.f"


class _Found(NamedTuple):
    name: str
    sheet: Sheet


def read_workbook(content: bytes, options: FileOptions, max_rows: int) -> Sheet:
    sheets = inspect(content, max_rows)
    try:
        book = fastexcel.read_excel(content)
        found = [
            _Found(name, _as_text(book, name, errors, options)) for name, errors in sheets.items()
        ]
        return _with_types(book, *_choose(found, options))
    except (fastexcel.FastExcelError, pl.exceptions.PanicException):
        raise damaged() from None


def _as_text(
    book: fastexcel.ExcelReader, name: str, errors: list[Place], options: FileOptions
) -> Sheet:
    loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    grid = loaded.to_polars()
    grid.columns = positions(grid.width)
    for place, column in enumerate(loaded.selected_columns):
        if rows := [row for row, at in errors if at == column.absolute_index and row < grid.height]:
            grid = grid.with_columns(grid[:, place].scatter(rows, _ERROR))
    header = find_header(grid.head(HEADER_WITHIN).rows(), options)
    cells = grid.slice(header + 1)
    headers = [cell or "" for cell in grid.row(header)]
    return Sheet(headers, cells, numbered(header + 2, cells.height)).trimmed()


def _choose(found: list[_Found], options: FileOptions) -> _Found:
    """The sheet with most of the names we know; among those, the longest."""
    best = max(
        found, key=lambda one: (known_names(one.sheet.headers, options), len(one.sheet.rows))
    )
    alike = [
        name for name, sheet in found if sheet.headers == best.sheet.headers and len(sheet.rows)
    ]
    if len(alike) > 1:
        raise BadInput(
            f"The sheets {', '.join(map(repr, alike))} have the same columns, and only one sheet "
            "is read. Put all the rows on one sheet, or delete the sheets that you do not mean."
        )
    if len(found) > 1:
        best.sheet.notes.insert(0, f"Read the sheet {best.name!r}, and no other.")
    return best


def _with_types(book: fastexcel.ExcelReader, name: str, sheet: Sheet) -> Sheet:
    """Finds the cells that are numbers, because only a 1.234 typed as text can also mean 1234."""

    def load(dtype: Literal["boolean", "float"]) -> pl.DataFrame:
        grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        return grid[sheet.rows - 1]

    # The library gives a truth value for a cell that is a number, and none for one that is text.
    truths = load("boolean")
    # Its text has nine decimals at most.
    is_rounded = any(text.str.contains(r"^-?[0-9]+\.[0-9]{7,}$").any() for text in sheet.cells)
    floats = load("float") if is_rounded else sheet.cells.cast(pl.Float64, strict=False)
    columns, number_cells = [], {}
    for text, truth, values in zip(sheet.cells, truths, floats, strict=True):
        is_number = truth.is_not_null() & ~text.is_in(["true", "false"]).fill_null(False)
        numbers = values.set(~is_number, None)
        column = _one_type(text, numbers, truth)
        if column.dtype == pl.String and numbers.count():
            number_cells[text.name] = numbers
        columns.append(column.alias(text.name))
    return replace(sheet, cells=pl.DataFrame(columns), number_cells=number_cells)


def _one_type(text: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    filled = text.count()
    text = text.str.strip_prefix(_NO_DAY) if text.str.starts_with(_NO_DAY).any() else text
    if not filled:
        return text
    if numbers.count() == filled:
        is_whole = (numbers == numbers.round()) & (numbers.abs() < EXACT_WHOLE_NUMBERS)
        return numbers.cast(pl.Int64) if is_whole.all() else numbers
    if truths.count() == filled and not numbers.count():
        return truths
    if text.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]{8,}$").all():
        times = text.str.to_datetime(_TIME_CELL, time_unit="us", strict=False)
        return times if times.count() == filled else text
    return text
