"""A program that opens the workbook on its standard input, and prints what each sheet holds.

The workbook library takes memory for every cell between the first and the last, however few are
filled, and ends the whole process when it cannot get that memory. One stray cell in a far corner
is enough. So a workbook is first opened here, in a process of its own with a memory limit.
"""

import io
import json
import sys
from contextlib import suppress

import fastexcel

DAMAGED = 3
"""The exit status for a file that is no workbook. Any other failure is a lack of memory."""

_MOST_MEMORY = 3 * 2**30


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # The limit is lower already, or cannot be set here.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    content = sys.stdin.buffer.read()
    try:
        sizes = _sizes(content)
        errors = {} if content.startswith(b"PK") else _errors_in_xls(content)
    except MemoryError:
        raise
    except BaseException:  # A panic in the library is not an Exception.
        sys.exit(DAMAGED)
    json.dump({"sizes": sizes, "errors": errors}, sys.stdout)


def _sizes(content: bytes) -> dict[str, tuple[int, int]]:
    book = fastexcel.read_excel(content)
    sheets = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in book.sheet_names
    )
    return {
        sheet.name: (sheet.total_height, sheet.width)
        for sheet in sheets
        if sheet.visible == "visible" and sheet.width
    }


def _errors_in_xls(content: bytes) -> dict[str, list[tuple[int, int]]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, ragged_rows=True, logfile=io.StringIO())
    return {
        sheet.name: [
            (row, column)
            for row in range(sheet.nrows)
            for column, kind in enumerate(sheet.row_types(row))
            if kind == xlrd.XL_CELL_ERROR
        ]
        for sheet in book.sheets()
    }


if __name__ == "__main__":
    main()
