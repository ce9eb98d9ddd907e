"""What a column holds, going by its cells and its name."""

import re
from typing import NamedTuple

import polars as pl

from app.domain.contacts import contact_kind, looks_like_contact
from app.domain.text import plain_words
from app.files.cells import as_text, spread
from app.files.numbers import is_number
from app.files.table import Table
from app.files.time_layouts import WRITTEN_TIME, tidy_times
from app.ml.schema import Field, Kind

_POSTCODE = re.compile(
    r"\b(?:post ?code|postal|zip|zipcode|cep|plz|pin ?code|buu (?:chinh|dien))\b"
)
_NAMES_A_THING = re.compile(
    r"(?:\b(?:code|key|sku|no|nr|ref|type|category|hub|depot|warehouse|store|shop|branch|seller"
    r"|carrier|driver|route|zone|area|region|district|ward|province|city|state|method|channel)"
    r"|(?:\b|seller|hub|store|shop|user|customer|product|driver)id"
    r"|(?:tracking|invoice|order|route|hub|store|zone|flight) number)$"
    r"|^(?:ma|id|loai)\b|^(?:kho|quan|quan huyen|huyen|phuong|phuong xa|tinh|tuyen|khu vuc)$"
)
_NAMES_A_TIME = re.compile(r"\b(?:at|on|date|time|timestamp|start|end)$|^(?:date|ngay|thoi gian)\b")
_NAMES_A_REMARK = re.compile(
    r"\b(?:notes?|comments?|remarks?|description|instructions?|message|memo)$|^(?:ghi chu|mo ta)\b"
)
_STANDS_FOR_UNKNOWN = r"(?i)^(?:n/?a|n\.a\.|nan|none|unknown|tbd|[-–—?.]+|#.*|không rõ|chưa có)$"
_WHOLE = r"^[0-9]+(?:\.0+)?$"
_ENOUGH_TO_JUDGE = 20


class Verdict(NamedTuple):
    """`field` is None for a column that is left out."""

    field: Field | None
    why: str


def judge(table: Table, name: str) -> Verdict:
    column = table.column(name)
    cells = (table.text(name) if column.dtype == pl.String else column).drop_nulls()
    cells = cells.drop_nans() if cells.dtype.is_float() else cells
    if cells.is_empty():
        return Verdict(None, "it is empty")
    if why := contact_detail(table, name):
        return Verdict(None, why)
    if len(cells) == len(table) and (cells == cells[0]).all():
        return Verdict(None, "it is the same for every order")

    def read_as(kind: Kind, why: str, digits: int = 0) -> Verdict:
        return Verdict(Field(name=name, kind=kind, digits=digits), why)

    words = plain_words(
        table.header(name) if name.isascii() and name not in table.options.columns else name
    )
    sample = as_text(spread(cells))
    sample = sample.filter(~sample.str.contains(_STANDS_FOR_UNKNOWN))
    if sample.is_empty():
        return Verdict(None, "it holds only words for unknown")
    if cells.dtype.is_temporal() or _holds_times(sample, words):
        return read_as("time", "dates or times")
    if digits := _code_width(sample, words):
        if not _POSTCODE.search(words) and _mostly_distinct(cells):
            return Verdict(None, "an identifier: nearly every order has its own")
        return read_as("category", f"a code of {digits} digits", digits)
    if _holds_numbers(sample, words):
        if _counts_rows(cells, sample):
            return Verdict(None, "an identifier: it numbers the rows")
        return read_as("number", "numbers")
    if share(sample.str.contains(r"^[\[{].*[\]}]$")) > 0.5:
        return Verdict(None, "it holds lists or objects, not single values")
    if _is_free_text(sample, words):
        return Verdict(None, "free text")
    if _mostly_distinct(cells) and not _POSTCODE.search(words):
        return Verdict(None, "an identifier: nearly every order has its own")
    return read_as("category", f"{cells.n_unique():,} different values")


def contact_detail(table: Table, name: str) -> str | None:
    """Why the column counts as contact details, if it does."""
    why = "contact details, which are never learnt from or stored"
    if contact_kind(name) or (
        name not in table.options.columns and contact_kind(table.header(name))
    ):
        return why
    if table.column(name).dtype != pl.String or _POSTCODE.search(plain_words(name)):
        return None
    sample = spread(table.text(name).drop_nulls(), 200)
    return why if sum(map(looks_like_contact, sample)) * 4 > len(sample) else None


def read_field(table: Table, field: Field) -> pl.Series:
    """A cell that is not of the field's kind is unknown, and is reported in the table's notes."""
    if field.kind == "number":
        return table.numbers(field.name)
    if field.kind == "category":
        return table.categories(field.name, field.digits)
    instants = table.moments(field.name).instants
    table.note_unknown(instants, field.name, "a time")
    return instants.alias(field.name)


def share(mask: pl.Series) -> float:
    """Of the rows where the mask is not null."""
    return int(mask.sum()) / max(mask.count(), 1)


def _holds_times(sample: pl.Series, words: str) -> bool:
    if share(tidy_times(sample).str.contains(WRITTEN_TIME)) > 0.5:
        return True
    number = sample.str.replace(",", ".").cast(pl.Float64, strict=False)
    is_serial = (
        number.is_between(36_000, 60_000)
        | number.is_between(1e9, 5e9)
        | number.is_between(1e12, 5e12)
        | number.is_between(2e7, 2.1e7)
    )
    return bool(_NAMES_A_TIME.search(words)) and share(is_serial.fill_null(False)) > 0.9


def _code_width(sample: pl.Series, words: str) -> int:
    """A spreadsheet drops leading zeros, so a postcode is as wide as its widest usual value."""
    if share(sample.str.contains(_WHOLE)) < 0.9:
        return 0
    codes = sample.str.extract(r"^([0-9]+)(?:\.0+)?$").drop_nulls()
    widths = codes.str.len_bytes()
    width = int(widths.sort()[len(widths) * 99 // 100])
    if _POSTCODE.search(words):
        return width
    is_padded = width > 2 and share(widths == width) > 0.9 and codes.str.starts_with("0").any()
    return width if is_padded and not words.endswith("id") else 0


def _holds_numbers(sample: pl.Series, words: str) -> bool:
    numeric = is_number(sample)
    numbers = sample.filter(numeric)
    if _NAMES_A_THING.search(words) and numbers.str.contains(_WHOLE).all():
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


def _is_free_text(sample: pl.Series, words: str) -> bool:
    wordy = share(sample.str.count_matches(r"\s+") >= 3) > 0.5
    varied = len(sample) >= _ENOUGH_TO_JUDGE and sample.n_unique() * 2 > len(sample)
    return bool(_NAMES_A_REMARK.search(words)) or (wordy and varied)


def _mostly_distinct(cells: pl.Series) -> bool:
    return len(cells) >= _ENOUGH_TO_JUDGE and cells.n_unique() > 0.9 * len(cells)
