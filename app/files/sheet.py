"""Where the table is among a file's rows: under any titles, and above any totals."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from app.domain.text import field_name, tidy
from app.errors import TooLarge
from app.files.numbers import CURRENCIES, UNITS
from app.files.options import FileOptions

Row = Sequence[str | None]

OUR_NAMES = frozenset(
    {"order_id", "ordered_at", "promised_at", "delivered_at", "cancelled_at"}
    | {"is_late", "y_true", "y_pred", "y_score"}
)
HEADER_WITHIN = 50
MOST_COLUMNS = 2000

_FOOTER_WITHIN = 10
_TOTAL = re.compile(r"(?:grand |sub ?)?totals?|sum|t[ổo]ng(?: c[ộo]ng| số| tiền)?|cộng")
_ROWS_NAMED = 5


@dataclass(frozen=True)
class Sheet:
    """A table as it was found. The columns of `cells` go by position, and `headers` names them."""

    headers: list[str]
    cells: pl.DataFrame
    rows: pl.Series
    """Each row's number, as a spreadsheet shows it."""
    number_cells: dict[str, pl.Series] = field(default_factory=dict)
    """In a column of both numbers and text, the cells that the file itself holds as numbers."""
    notes: list[str] = field(default_factory=list)

    def keep(self, mask: pl.Series) -> Self:
        if mask.all():
            return self
        return replace(
            self,
            cells=self.cells.filter(mask),
            rows=self.rows.filter(mask),
            number_cells={key: found.filter(mask) for key, found in self.number_cells.items()},
        )

    def without(self, mask: pl.Series, what: str) -> Self:
        if mask.any():
            self.notes.append(f"Left out {name_rows(self.rows.filter(mask))}: {what}.")
        return self.keep(~mask)

    def trimmed(self) -> Self:
        """Without empty rows, a repeated header, units, and whatever is written under the table."""
        sheet = self.keep(~self._all(_is_blank(column) for column in self.cells))
        if len(sheet.headers) > 1:
            is_header = sheet._all(
                pl.col(column.name).cast(pl.String).str.strip_chars("\ufeff ") == header.strip()
                for column, header in zip(sheet.cells, sheet.headers, strict=True)
                if header and column.dtype == pl.String
            )
            sheet = sheet.without(is_header, "the header again")
        if len(sheet.rows) > 1 and _is_units(sheet.cells.head(1).cast(pl.String).row(0)):
            sheet = sheet.without(sheet.rows == sheet.rows[0], "units under the header")
        height = sheet.cells.height
        is_footer = pl.int_range(height, eager=True) >= height - sheet._footer_height()
        return sheet.without(is_footer, "totals or remarks under the table")

    def _all(self, conditions: Iterable[pl.Expr]) -> pl.Series:
        """Few rows pass the first condition, so the others need look only at those."""
        passing = None
        for condition in conditions:
            passing = (self.cells.with_row_index() if passing is None else passing).filter(
                condition
            )
            if passing.is_empty():
                break
        mask = pl.repeat(False, self.cells.height, eager=True)
        return mask if passing is None else mask.scatter(passing["index"], True)

    def _footer_height(self) -> int:
        height = 0
        # In a narrow table, a lone cell with words in it may well be an order.
        remark = r"\S \S|^```" if self.cells.width > 2 else "^```"
        last_rows = self.cells.tail(_FOOTER_WITHIN).reverse().cast(pl.String).rows()
        for above, row in enumerate(last_rows, start=1):
            cells = filled(row)
            is_remark = cells == [row[0]] and re.search(remark, cells[0])
            if self._is_total(row) or (is_remark and above == height + 1):
                height = above
            elif len(cells) * 2 > len(row):
                break
        return height

    def _is_total(self, row: Row) -> bool:
        for column, cell in zip(self.cells, row, strict=True):
            if cell and cell.strip():
                label = tidy(re.split(r"[:(]", cell)[0])
                # A carrier may be called Total, but then it has other rows too.
                return bool(_TOTAL.fullmatch(label)) and (column == cell).sum() == 1
        return False


def find_header(rows: Sequence[Row], options: FileOptions) -> int:
    """The row with most of the names we know; else the first that is wide and all words."""
    widest = max((len(filled(row)) for row in rows), default=0)

    def score(index: int) -> tuple[int, bool, bool]:
        cells = filled(rows[index])
        is_words = all(re.search(r"[^\W\d]", cell) for cell in cells)
        return known_names(cells, options), is_words and len(cells) * 4 >= widest * 3, bool(cells)

    return max(range(len(rows)), key=score, default=0)


def known_names(row: Row, options: FileOptions) -> int:
    known = OUR_NAMES | set(map(field_name, (*options.columns.values(), *options.id_headers)))
    return len(known & {field_name(cell) for cell in filled(row)})


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell and cell.strip()]


def positions(width: int) -> list[str]:
    if width > MOST_COLUMNS:
        raise TooLarge(f"The table has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    return [str(position) for position in range(width)]


def numbered(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True)


def check_height(rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise TooLarge(f"The table has over {max_rows:,} rows, which is the limit. Split it.")


def check_density(cells: int, size: int) -> None:
    """A small file must not fill the memory with blanks. `size` counts what it really holds."""
    if cells > max(50_000_000, 20 * size):
        raise TooLarge(
            "The table is huge for its file: nearly all its cells are blank or alike. "
            "Remove the columns that are not used."
        )


def name_rows(rows: pl.Series) -> str:
    """`row 7`, or `rows 7, 9, 12, 30, 31 and 240 more`."""
    named = ", ".join(map(str, rows.head(_ROWS_NAMED)))
    more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
    return f"row {named}" if len(rows) == 1 else f"rows {named}{more}"


def _is_units(row: Row) -> bool:
    units = [
        re.fullmatch(rf"[(\[]?(?:{UNITS}|{CURRENCIES}|%)[)\]]?|-", tidy(cell))
        for cell in filled(row)
    ]
    return len(row) > 1 and all(units)


def _is_blank(column: pl.Series) -> pl.Expr:
    cell = pl.col(column.name)
    return (
        cell.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else cell.is_null()
    )
