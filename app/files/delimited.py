"""CSV and TSV, with whichever separator the file uses."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from app.errors import BadInput
from app.files.options import FileOptions
from app.files.sheet import (
    HEADER_WITHIN,
    Sheet,
    check_height,
    filled,
    find_header,
    known_names,
    name_rows,
    numbered,
    positions,
)

_SEPARATORS = ",;\t|"
_TOP = 256 * 1024
_BATCH = 50_000
# The two ways of making a spreadsheet keep a cell as text: '=1+1 and ="0901234567".
_KEPT_AS_TEXT = r"""^'('*[=+\-@\t\r0](?s:.*))$|^="([^"]*)"$"""


def read_delimited(text: str, options: FileOptions, max_rows: int) -> Sheet:
    # Excel does not show the line that tells it the separator, so that line is not a row.
    stated = re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE)
    text = text[stated.end() :] if stated else text
    separator = max(
        stated[1] if stated else _SEPARATORS, key=lambda sign: _merit(text, sign, options)
    )
    top = _top(text, separator)
    header = find_header([row for row, _ in top], options)
    headers, end = top[header]
    body, first_row = text[end:].rstrip("\n"), header + 2
    if '"' not in body:
        check_height(body.count("\n") + 1 - body.count("\n\n") * 2, max_rows)
    cells = _read_regular(body, separator, len(headers), max_rows)
    if cells is None:
        sheet = _read_irregular(body, separator, headers, first_row, options, max_rows)
    else:
        sheet = Sheet(headers, cells, numbered(first_row, cells.height)).trimmed()
    if "'" not in text and '="' not in text:
        return sheet
    return replace(
        sheet,
        headers=pl.Series(headers).str.replace(_KEPT_AS_TEXT, "$1$2").to_list(),
        cells=sheet.cells.select(pl.all().str.replace(_KEPT_AS_TEXT, "$1$2")),
    )


def _merit(text: str, separator: str, options: FileOptions) -> tuple[int, bool, int, int]:
    rows = [row for row, _ in _top(text, separator)]
    header = rows[find_header(rows, options)]
    as_wide = sum(len(row) == len(header) for row in rows)
    return known_names(header, options), len(header) > 1, as_wide, len(header)


def _top(text: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the position where it ends."""
    lines = io.StringIO(text[:_TOP])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = []
    try:
        for row in islice(rows, HEADER_WITHIN):
            found.append((row, lines.tell()))
    except csv.Error:
        pass  # Reading the body names the row.
    if not any(row for row, _ in found):
        raise BadInput("The file has no header row. Its first row should name the columns.")
    return found


def _read_regular(body: str, separator: str, width: int, max_rows: int) -> pl.DataFrame | None:
    """The quick way, for a body whose quotes are tidy and whose rows all fit the header."""
    if f'{separator} "' in body or not separator.isascii():
        return None
    try:
        cells = pl.read_csv(
            body.encode(),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(positions(width), pl.String),
            n_rows=max_rows + HEADER_WITHIN,
        )
    except pl.exceptions.PolarsError:
        return None
    check_height(cells.height - HEADER_WITHIN + 1, max_rows)
    if not cells[:, -1].has_nulls():
        return cells
    # polars fills a short row with blanks, so only the count of separators shows one.
    quoted = (
        cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0)
        if '"' in body
        else ()
    )
    return cells if body.count(separator) - sum(quoted) == (width - 1) * cells.height else None


def _read_irregular(
    body: str,
    separator: str,
    headers: list[str],
    first_row: int,
    options: FileOptions,
    max_rows: int,
) -> Sheet:
    width = len(headers)
    schema = dict.fromkeys(positions(width), pl.String)
    needed = max((place for place, header in enumerate(headers, 1) if header.strip()), default=0)
    frames, numbers, long, short = [pl.DataFrame(schema=schema)], [], [], []
    rows = _rows(body, separator, first_row)
    while batch := list(islice(rows, _BATCH)):
        for number, row in batch:
            numbers.append(number)
            if len(row) < needed:
                short.append(number)
            elif len(row) > width and filled(row[width:]):
                long.append(number)
        check_height(len(numbers) - HEADER_WITHIN, max_rows)
        fitted = [row if len(row) == width else (row + [""] * width)[:width] for _, row in batch]
        frame = pl.DataFrame(list(zip(*fitted, strict=True)), schema=schema, orient="col")
        frames.append(frame.select(pl.all().replace("", None)))
    sheet = Sheet(headers, pl.concat(frames), pl.Series(numbers, dtype=pl.Int64)).trimmed()
    sheet = _without_misfits(
        sheet,
        long,
        options,
        "more cells than the header",
        f"Put quotes around cells that hold {separator!r}",
    )
    # Some programs never write the blank cells at the end of a row.
    if len(short) > max(2, len(numbers) // 50):
        sheet.notes.append(
            f"Read the cells missing at the end of {name_rows(pl.Series(short))} as blank."
        )
        return sheet
    return _without_misfits(
        sheet,
        short,
        options,
        "fewer cells than the header",
        "Check that the file was not cut short",
    )


def _rows(body: str, separator: str, first_row: int) -> Iterator[tuple[int, list[str]]]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", body))
    number = first_row
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if row:
                yield number, row
            number += 1
    except csv.Error:
        raise BadInput(
            f"Row {number} has a quotation mark that is not closed at the end of its cell. "
            'Close it, and write a quotation mark inside a quoted cell as "".'
        ) from None


def _without_misfits(
    sheet: Sheet, rows: list[int], options: FileOptions, problem: str, fix: str
) -> Sheet:
    misfit = sheet.rows.is_in(rows)
    if misfit.any() and not options.skip_bad_rows:
        raise BadInput(
            f"There are {problem} in {name_rows(sheet.rows.filter(misfit))}. "
            f"{fix}, or leave such rows out with --skip-bad-rows."
        )
    return sheet.without(misfit, problem)
