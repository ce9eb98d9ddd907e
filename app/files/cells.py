"""One column's cells as text, identifiers, categories or labels."""

from collections.abc import Callable
from typing import TypeVar

import polars as pl

from app.domain.text import category, tidy
from app.files.questions import Question

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)

# What programs write for "no value". A person's "N/A" or "-" may mean anything, so it is not here.
_NO_VALUE = ["", "NULL", "null", "\\N", "NaT"]
_PADDING = " \t\r\n\x00\xa0\u200b\u3000\ufeff"
_LATE = ("1", "true", "t", "yes", "y", "late", "có", "co", "đúng", "trễ", "tre", "muộn", "trễ hạn")
_ON_TIME = (
    *("0", "false", "f", "no", "n", "on time", "on-time", "on_time", "ontime", "not late"),
    *("không", "khong", "sai", "đúng hạn", "đúng giờ", "đúng hẹn", "không trễ"),
)
_LABELS = dict.fromkeys(_LATE, True) | dict.fromkeys(_ON_TIME, False)
_SHORT_COLUMN = 200

EXACT_WHOLE_NUMBERS = 2**53


class Ambiguous(Exception):
    """The cell at `index` can be read in two ways, and so can the rest of its column."""

    def __init__(self, index: int, problem: str, question: Question | None = None) -> None:
        super().__init__(problem)
        self.index = index
        self.problem = problem
        self.question = question


def as_text(cells: pl.Series) -> pl.Series:
    """Without padding, and null where blank. The number 7.0 is `7`."""
    if cells.dtype.is_float():
        number = pl.first()
        whole = (number == number.round()) & (number.abs() < EXACT_WHOLE_NUMBERS)
        as_whole = number.cast(pl.Int64, strict=False).cast(pl.String)
        return apply(
            cells, pl.when(whole).then(as_whole).otherwise(number.fill_nan(None).cast(pl.String))
        )
    if cells.dtype != pl.String:
        return cells.cast(pl.String)
    bare = cells.str.strip_chars(_PADDING)
    return bare.set(bare.is_in(_NO_VALUE).fill_null(False), None)


def as_identifiers(text: pl.Series) -> pl.Series:
    # Programs that hold whole numbers as floats write 1001 as 1001.0.
    if text.str.ends_with(".0").all() and text.str.contains(r"^[0-9]+\.0$").all():
        return text.str.strip_suffix(".0")
    is_ascii = (text.str.len_bytes() == text.str.len_chars()).all()
    return text if is_ascii else text.str.normalize("NFC")


def as_categories(text: pl.Series, digits: int) -> pl.Series:
    return translate(text, lambda cell: category(cell.replace("\x00", ""), digits), pl.String())


def as_labels(text: pl.Series) -> pl.Series:
    """Null for a blank, and for any word that is not a label."""

    def label(cell: str) -> bool | None:
        return _LABELS.get(category(tidy(cell).replace(",", ".").removesuffix(".")) or "")

    return translate(text, label, pl.Boolean())


def apply(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """Evaluate an expression of `pl.first()`."""
    return cells.to_frame().select(expression.alias(cells.name)).to_series()


def sample_of(rows: Rows, most: int = 1000) -> Rows:
    """A sample from the whole length, the same every time."""
    return rows if len(rows) <= most else rows.sample(most, seed=0)


def share(mask: pl.Series) -> float:
    """Of the rows where the mask is not null."""
    return int(mask.sum()) / max(mask.count(), 1)


def first_index(mask: pl.Series) -> int:
    return int(mask.arg_true()[0])


def translate(text: pl.Series, read: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """Calls `read` on each cell that is not null; in a long column, once for each distinct one."""

    def read_all(cells: pl.Series) -> pl.Series:
        values = [None if cell is None else read(cell) for cell in cells.to_list()]
        return pl.Series(text.name, values, dtype=dtype)

    if len(text) <= _SHORT_COLUMN:
        return read_all(text)
    distinct = text.unique()
    return text.replace_strict(distinct, read_all(distinct), return_dtype=dtype)
