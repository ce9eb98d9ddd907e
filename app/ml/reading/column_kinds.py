"""What a column holds, going by its cells and its name."""

from typing import NamedTuple

import polars as pl

from app.domain.contacts import contact_kind, looks_like_contact
from app.domain.text import field_name, plain_words
from app.domain.times import parse_time
from app.files.cells import as_text, sample_of, share
from app.files.numbers import as_fractions, is_number
from app.files.table import Table
from app.files.time_columns import from_numbers
from app.files.time_layouts import WRITTEN_TIME, tidy_times
from app.ml.data.column_reasons import Why, because
from app.ml.data.schema import Field, Kind
from app.ml.reading import column_names as says

_STANDS_FOR_UNKNOWN = (
    r"(?i)^(?:#?n/?a|n\.a\.|nan|none|unknown|tbd|[-–—?.]+|#.*[!?]|không rõ|chưa có)$"
)
_TIME_OF_DAY = r"(?i)^[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?(?: ?[ap]m)?$"
_MOST_SLOTS = 96
_WHOLE = r"^[0-9]+(?:\.0+)?$"
_ENOUGH_TO_JUDGE = 20
_LIKELY_TIMES = (parse_time("2000-01-01", "UTC"), parse_time("2060-01-01", "UTC"))


class Verdict(NamedTuple):
    """`field` is None for a column that is left out."""

    field: Field | None
    why: Why


def infer_kind(table: Table, name: str, *, as_category: bool = False) -> Verdict:
    """With `as_category`, only the column's values can keep it from being a category."""
    cells, words = _filled_cells(table, name), words_of(table, name)
    if cells.is_empty():
        return Verdict(None, because("empty"))
    if (
        name == "contact"
        or _holds_contacts(table, name)
        or (contact_kind(words) and not as_category)
    ):
        return Verdict(None, because("contact"))
    if len(cells) == len(table) and (cells == cells[0]).all():
        return Verdict(None, because("constant"))

    def read_as(kind: Kind, why: Why, digits: int = 0) -> Verdict:
        return Verdict(Field(name=name, kind=kind, digits=digits), why)

    sample = _sample(cells)
    if sample.is_empty():
        return Verdict(None, because("only_unknown"))
    if as_category:
        if _mostly_distinct(cells):
            return Verdict(None, because("identifier"))
        why = because("values", count=cells.n_unique())
        return read_as("category", why, _code_width(sample, words))
    if holds_times(table, name):
        return read_as("time", because("times"))
    if digits := _code_width(sample, words):
        if not says.postcode(words) and _mostly_distinct(cells):
            return Verdict(None, because("identifier"))
        return read_as("category", because("code", digits=digits), digits)
    if _holds_numbers(sample, words):
        if _counts_rows(cells, sample):
            return Verdict(None, because("row_number"))
        if _may_be_codes(cells, sample, words):
            return read_as("number", because("numbers_or_codes"))
        return read_as("number", because("numbers"))
    if share(sample.str.contains(r"^[\[{].*[\]}]$")) > 0.5:
        return Verdict(None, because("nested"))
    if share(sample.str.contains(_TIME_OF_DAY)) > 0.5 and cells.n_unique() > _MOST_SLOTS:
        return Verdict(None, because("times_of_day"))
    if _is_free_text(cells, sample, words):
        return Verdict(None, because("free_text"))
    if _mostly_distinct(cells) and not says.postcode(words):
        return Verdict(None, because("identifier"))
    return read_as("category", because("values", count=cells.n_unique()))


def _holds_contacts(table: Table, name: str) -> bool:
    if table.column(name).dtype != pl.String or says.postcode(words_of(table, name)):
        return False
    sample = sample_of(table.text(name).drop_nulls(), 200)
    return sum(map(looks_like_contact, sample)) * 4 > len(sample)


def read_field(table: Table, field: Field) -> pl.Series:
    """A cell that is not of the field's kind is unknown, and is reported in the table's notes."""
    if field.kind == "number":
        return table.numbers(field.name)
    if field.kind == "category":
        return table.categories(field.name, field.digits)
    instants = table.time_column(field.name).instants
    table.note_unknown(instants, field.name, "a time")
    return instants.alias(field.name)


def words_of(table: Table, name: str) -> str:
    """The column's name as plain words. The header is used, as its case splits `pickedUpAt`."""
    header = table.header(name)
    return plain_words(header if field_name(header) == name else name)


def holds_times(table: Table, name: str) -> bool:
    cells, words = _filled_cells(table, name), words_of(table, name)
    if cells.dtype.is_temporal():
        return True
    sample = _sample(cells)
    if share(tidy_times(sample).str.contains(WRITTEN_TIME)) > 0.5:
        return True
    if not says.time(words):
        return False
    instants = from_numbers(as_fractions(sample))["wall"]
    return share(instants.is_between(*_LIKELY_TIMES).fill_null(False)) > 0.9


def _filled_cells(table: Table, name: str) -> pl.Series:
    column = table.column(name)
    cells = (table.text(name) if column.dtype == pl.String else column).drop_nulls()
    return cells.drop_nans() if cells.dtype.is_float() else cells


def _sample(cells: pl.Series) -> pl.Series:
    """Some cells as text, without those that stand for unknown."""
    sample = as_text(sample_of(cells))
    return sample.filter(~sample.str.contains(_STANDS_FOR_UNKNOWN))


def _may_be_codes(cells: pl.Series, sample: pl.Series, words: str) -> bool:
    """Whole numbers that repeat, under a name that does not say what they count."""
    repeats = 2 < cells.n_unique() < len(cells) / 2
    return repeats and sample.str.contains(_WHOLE).all() and not says.quantity(words)


def _code_width(sample: pl.Series, words: str) -> int:
    """A spreadsheet drops leading zeros, so a postcode is as wide as its widest usual value."""
    if share(sample.str.contains(_WHOLE)) < 0.9:
        return 0
    codes = sample.str.extract(r"^([0-9]+)(?:\.0+)?$").drop_nulls()
    widths = codes.str.len_bytes()
    width = int(widths.sort()[len(widths) * 99 // 100])
    if says.postcode(words):
        return width
    is_padded = width > 2 and share(widths == width) > 0.9 and codes.str.starts_with("0").any()
    return width if is_padded and not words.endswith("id") else 0


def _holds_numbers(sample: pl.Series, words: str) -> bool:
    numeric = is_number(sample)
    numbers = sample.filter(numeric)
    is_code = says.thing(words) or share(numbers.str.len_bytes() > 15) > 0.5
    if is_code and numbers.str.contains(_WHOLE).all():
        return False
    # Districts 1, 3 and Bình Thạnh are names; many different amounts with some notes are numbers.
    varies = numbers.n_unique() > _ENOUGH_TO_JUDGE or not numbers.str.contains(_WHOLE).all()
    return share(numeric) >= (0.5 if varies else 0.8)


def _counts_rows(cells: pl.Series, sample: pl.Series) -> bool:
    if not (sample.str.contains(_WHOLE).all() and _mostly_distinct(cells)):
        return False
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    steps = numbers.diff()
    in_step = share(steps > 0) > 0.98 or share(steps < 0) > 0.98
    is_dense = share(numbers.sort().diff() == 1) > 0.9
    widths = sample.str.len_bytes()
    return in_step or is_dense or (widths.n_unique() == 1 and widths[0] >= 9)


def _is_free_text(cells: pl.Series, sample: pl.Series, words: str) -> bool:
    wordy = share(sample.str.count_matches(r"\s+") >= 3) > 0.5
    varied = cells.n_unique() > max(_ENOUGH_TO_JUDGE, len(cells) / 5)
    return says.remark(words) or (wordy and varied)


def _mostly_distinct(cells: pl.Series) -> bool:
    return len(cells) >= _ENOUGH_TO_JUDGE and cells.n_unique() > 0.9 * len(cells)
