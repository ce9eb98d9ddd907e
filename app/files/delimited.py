"""CSV and TSV, with whichever separator the file uses."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from app.errors import BadInput
from app.files.options import FileOptions
from app.files.sheet import (
    HEADER_WITHIN,
    Sheet,
    check_density,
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
_BATCH = 20_000
# The two ways of making a spreadsheet keep a cell as text: '=1+1 and ="0901234567".
_KEPT_AS_TEXT = r"""^'('*[=+\-@\t\r0](?s:.*))$|^="([^"]*)"$"""


def read_delimited(text: str, options: FileOptions, max_rows: int) -> Sheet:
    # Excel does not show the line that tells it the separator, so that line is not a row.
    stated = re.match(r'"?sep=([\t -~])"?[,;\t]*\n', text, re.IGNORECASE)
    text = text[stated.end() :] if stated else text
    candidates = stated[1] if stated else _SEPARATORS
    separator = max(candidates, key=lambda sign: _merit(text, sign, options))
    top = _top(text, separator)
    header = find_header([row for row, _ in top], options)
    headers, end = top[header]
    body = _Body(text[end:].encode(errors="replace"), separator, len(headers), header + 2, max_rows)
    cells, widths = body.read_quickly() or body.read_row_by_row()
    sheet = Sheet(headers, cells, numbered(body.first_row, cells.height)).trimmed()
    sheet = _without_misfits(sheet, widths.gather(sheet.rows - body.first_row), separator, options)
    return replace(
        sheet,
        headers=_unguarded(pl.Series(headers)).to_list(),
        cells=pl.DataFrame([_unguarded(column) for column in sheet.cells]),
    )


@dataclass(frozen=True)
class _Body:
    """The rows under the header. Each way of reading gives their cells, and how many each had."""

    content: bytes
    separator: str
    width: int
    first_row: int
    max_rows: int

    def read_quickly(self) -> tuple[pl.DataFrame, pl.Series] | None:
        """None if the quotes are untidy, or a row is too long."""
        has_quotes = b'"' in self.content
        lines = self.content.count(b"\n")
        if lines > self.max_rows and not has_quotes:
            check_height(lines - 2 * self.content.count(b"\n\n") - HEADER_WITHIN, self.max_rows)
        check_density(lines * self.width, len(self.content))
        if has_quotes and f'{self.separator} "'.encode() in self.content:
            return None
        try:
            cells = pl.read_csv(
                self.content,
                has_header=False,
                separator=self.separator,
                schema=self._schema(),
                missing_columns="insert",
                extra_columns="raise",
            )
        except pl.exceptions.PolarsError:
            return None
        if not cells[:, -1].has_nulls() or (not has_quotes and self._is_full(cells.height)):
            return cells, pl.repeat(self.width, cells.height, eager=True)
        return cells, self._widths(cells if has_quotes else cells.select(pl.last()))

    def read_row_by_row(self) -> tuple[pl.DataFrame, pl.Series]:
        frames = [pl.DataFrame(schema=self._schema())]
        widths: list[int] = []
        rows, blanks, height = self._rows(), [""] * self.width, 0
        while batch := list(islice(rows, _BATCH)):
            widths += [
                len(row) if filled(row[self.width :]) else min(len(row), self.width)
                for row in batch
            ]
            height += sum(map(any, batch))
            check_height(height - HEADER_WITHIN, self.max_rows)
            columns = list(zip(*(row + blanks[len(row) :] for row in batch), strict=False))
            frame = pl.DataFrame(columns[: self.width], schema=self._schema(), orient="col")
            frames.append(frame.select(pl.all().replace("", None)))
        return pl.concat(frames), pl.Series(widths, dtype=pl.Int64)

    def _schema(self) -> pl.Schema:
        return pl.Schema(dict.fromkeys(positions(self.width), pl.String))

    def _is_full(self, height: int) -> bool:
        return self.content.count(self.separator.encode()) == height * (self.width - 1)

    def _widths(self, cells: pl.DataFrame) -> pl.Series:
        """polars fills a short row with blanks, so only the separators on its lines show it."""

        def inside_cells(sign: str) -> pl.Series:
            counts = pl.all().str.count_matches(sign, literal=True).cast(pl.Int64)
            return cells.select(pl.sum_horizontal(counts)).to_series()

        lines = pl.read_lines(self.content).to_series()
        so_far = lines.str.count_matches(self.separator, literal=True).cast(pl.Int64).cum_sum()
        by_row = so_far.gather((inside_cells("\n") + 1).cum_sum() - 1)
        return by_row - by_row.shift(fill_value=0) - inside_cells(self.separator) + 1

    def _rows(self) -> Iterator[list[str]]:
        lines = map(bytes.decode, io.BytesIO(self.content))
        number = self.first_row
        try:
            for row in csv.reader(
                lines, delimiter=self.separator, skipinitialspace=True, strict=True
            ):
                yield row
                number += 1
        except csv.Error:
            raise BadInput(
                f"Row {number} has a quotation mark that is not closed at the end of its cell. "
                'Close it, and write a quotation mark inside a quoted cell as "".'
            ) from None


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
    with suppress(csv.Error):  # Reading the body names the row.
        for row in islice(rows, HEADER_WITHIN):
            found.append((row or [""], lines.tell()))
    if not any(re.search(r"\S", "".join(row)) for row, _ in found):
        raise BadInput("The file has no header row. Its first row should name the columns.")
    return found


def _without_misfits(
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
    for misfit, problem, fix in (
        (long, "more", f"Put quotes around cells that hold {separator!r}"),
        (short, "fewer", "Check that the file was not cut short"),
    ):
        if misfit.any() and not options.skip_bad_rows:
            raise BadInput(
                f"There are {problem} cells than the header in "
                f"{name_rows(sheet.rows.filter(misfit))}. {fix}, or "
                "leave such rows out with --skip-bad-rows."
            )
    return sheet.without(long | short, "more or fewer cells than the header")


def _unguarded(text: pl.Series) -> pl.Series:
    is_guarded = text.str.starts_with("'").any() or text.str.starts_with('="').any()
    return text.str.replace(_KEPT_AS_TEXT, "$1$2") if is_guarded else text
