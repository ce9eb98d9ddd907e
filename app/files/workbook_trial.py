"""A program that opens the workbook on its standard input, and prints the size of each sheet.

The workbook library takes memory for every cell between the first and the last, however few are
filled, and ends the whole process when it cannot. So it is tried here first, under a cap.
"""

import json
import sys
from contextlib import suppress

import fastexcel

_MOST_MEMORY = 3 * 2**30


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # The cap is lower already, or cannot be set here.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    book = fastexcel.read_excel(sys.stdin.buffer.read())
    sizes = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.width:
            sizes[name] = (sheet.total_height, sheet.width)
    json.dump(sizes, sys.stdout)


if __name__ == "__main__":
    main()
