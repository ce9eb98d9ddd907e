"""Excel and OpenDocument workbooks."""

from dataclasses import replace

import fastexcel
import polars as pl

from app.errors import BadInput
from app.files.options import FileOptions
from app.files.sheet import (
    HEADER_WITHIN,
    Sheet,
    check_height,
    find_header,
    known_names,
    numbered,
    positions,
)


def read_workbook(content: bytes, options: FileOptions, max_rows: int) -> Sheet:
    try:
        return _read(fastexcel.read_excel(content), options, max_rows)
    except fastexcel.FastExcelError:
        raise BadInput(
            "The file is not a workbook that can be opened: it is damaged, has a password, or is "
            "another kind of file. Save the table again as .xlsx or CSV."
        ) from None


def _read(book: fastexcel.ExcelReader, options: FileOptions, max_rows: int) -> Sheet:
    name = book.sheet_names[0]
    grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    header = find_header(grid.head(HEADER_WITHIN).rows(), options)
    grid.columns = positions(grid.width)
    cells = grid.slice(header + 1)
    return Sheet(
        [c or "" for c in grid.row(header)], cells, numbered(header + 2, cells.height)
    ).trimmed()
