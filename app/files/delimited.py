"""CSV and TSV, with whichever separator the file uses."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from app.errors import BadInput
from app.files import questions
from app.files.options import FileOptions
from app.files.sheet import (
    HEADER_WITHIN,
    Sheet,
    check_density,
    check_height,
    find_header,
    known_names,
    name_rows,
    numbered,
    positions,
)

_SEPARATORS = ",;\t|"
_TOP = 256 * 1024
_CELLS_A_BATCH = 200_000
# The two ways of making a spreadsheet keep a cell as text: '=1+1 and ="0901234567".
_KEPT_AS_TEXT = r"""^'('*[=+\-@\t\r0](?s:.*))$|^="([^"]*)"$"""


def read_delimited(text: str, options: FileOptions, max_rows: int) -> Sheet:
    # Excel does not show the line that tells it the separator, so that line is not a row.
    stated = re.match(r'"?sep=([\t -~])"?[,;\t]*\n', text, re.IGNORECASE)
    text = text[stated.end() :] if stated else text
    candidates = stated[1] if stated else _SEPARATORS
    separator = max(candidates, key=lambda sign: _separator_score(text, sign, options))
    top = _top(text, separator)
    header = find_header([row for row, _ in top], options)
    headers, end = top[header]
    cells, widths = _read_rows(text[end:], separator, len(headers), header + 2, max_rows)
    sheet = Sheet(headers, cells, numbered(header + 2, cells.height)).trimmed()
    sheet = _without_ragged_rows(
        sheet, widths.gather(sheet.rows - (header + 2)), separator, options
    )
    return replace(
        sheet,
        headers=_without_text_marks(pl.Series(headers)).to_list(),
        cells=pl.DataFrame([_without_text_marks(column) for column in sheet.cells]),
    )


def _read_rows(
    text: str, separator: str, width: int, first_row: int, max_rows: int
) -> tuple[pl.DataFrame, pl.Series]:
    """The cells under the header, and how many cells each row has."""
    columns = positions(width)
    check_density(text.count("\n") * width, len(text))
    # A StringIO would take four bytes for each character.
    lines = map(bytes.decode, io.BytesIO(text.encode(errors="replace")))
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    batches: list[pl.DataFrame] = []
    filled_rows = 0
    while not batches or batches[-1].height:
        cells: list[str] = []
        lengths = []
        try:
            for row in islice(rows, _CELLS_A_BATCH // width):
                cells += row
                lengths.append(len(row))
        except csv.Error:
            number = first_row + sum(map(len, batches)) + len(lengths)
            raise BadInput(
                f"Row {number} has a quotation mark that is not closed at the end of its cell. "
                'Close it, and write a quotation mark inside a quoted cell as "".'
            ) from None
        batches.append(batch := _as_columns(cells, lengths, columns))
        filled_rows += batch.select(pl.any_horizontal(pl.col(columns).is_not_null()).sum()).item()
        check_height(filled_rows - HEADER_WITHIN, max_rows)
    table = pl.concat(batches)
    return table.drop("width"), table["width"]


def _as_columns(cells: list[str], row_lengths: list[int], columns: list[str]) -> pl.DataFrame:
    """From the cells of some rows, laid end to end, to `columns` and each row's `width`.

    Blank cells beyond the last column do not count towards the width.
    """
    flat = pl.Series([*cells, ""], dtype=pl.String).replace("", None)
    lengths = np.array(row_lengths, np.int64)
    ends = lengths.cumsum()
    starts, fitting = ends - lengths, lengths.clip(max=len(columns))
    widths = fitting
    if (lengths > fitting).any():
        is_filled = (flat.str.strip_chars().fill_null("") != "").to_numpy()
        filled_before = np.concatenate([[0], is_filled.cumsum()])
        widths = np.where(filled_before[ends] > filled_before[starts + fitting], lengths, fitting)
    # A short row takes the blank that was added after the last cell.
    found = {
        name: flat.gather(np.where(place < lengths, starts + place, len(cells)))
        for place, name in enumerate(columns)
    }
    return pl.DataFrame({**found, "width": widths})


def _separator_score(text: str, separator: str, options: FileOptions) -> tuple[int, bool, int, int]:
    rows = [row for row, _ in _top(text, separator)]
    header = rows[find_header(rows, options)]
    as_wide = sum(len(row) == len(header) for row in rows)
    return known_names(header, options), len(header) > 1, as_wide, len(header)


def _top(text: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the position where it ends."""
    lines = io.StringIO(text[:_TOP])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = []
    with suppress(csv.Error):  # Reading the body names the row.
        for row in islice(rows, HEADER_WITHIN):
            found.append((row or [""], lines.tell()))
    if not any(re.search(r"\S", "".join(row)) for row, _ in found):
        raise BadInput("The file has no header row. Its first row should name the columns.")
    return found


def _without_ragged_rows(
    sheet: Sheet, widths: pl.Series, separator: str, options: FileOptions
) -> Sheet:
    """A row with a separator too many or too few has its cells under the wrong headers."""
    needed = max((place for place, name in enumerate(sheet.headers, 1) if name.strip()), default=0)
    long, short = widths > len(sheet.headers), widths < needed
    # Some programs never write the blank cells at the end of a row.
    if int(short.sum()) > max(2, len(short) // 50):
        rows = name_rows(sheet.rows.filter(short))
        sheet.notes.append(f"Read the cells missing at the end of {rows} as blank.")
        short &= False
    for ragged, problem, fix in (
        (long, "more", f"Put quotes around cells that hold {separator!r}"),
        (short, "fewer", "Check that the file was not cut short"),
    ):
        if ragged.any() and not options.skip_bad_rows:
            raise BadInput(
                f"There are {problem} cells than the header in "
                f"{name_rows(sheet.rows.filter(ragged))}. {fix}. "
                "Or leave such rows out with --skip-bad-rows.",
                question=questions.SKIP_BAD_ROWS,
            )
    return sheet.without(long | short, "more or fewer cells than the header")


def _without_text_marks(text: pl.Series) -> pl.Series:
    has_marks = text.str.starts_with("'").any() or text.str.starts_with('="').any()
    return text.str.replace(_KEPT_AS_TEXT, "$1$2") if has_marks else text
