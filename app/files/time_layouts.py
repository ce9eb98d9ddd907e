"""The ways of writing a time, and which of them a file uses."""

import re
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from app.domain.times import HOUR, MINUTE
from app.errors import BadInput
from app.files import questions
from app.files.cells import Ambiguous, first_index, sample_of
from app.files.options import DateOrder

_MONTH = r"(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"
_YEAR = r"(?:\d{4}|\d\d)"
_SHORT_DATE = rf"\d\d?[/.-]\d\d?[/.-]{_YEAR}"
_DATES = {
    r"\d{4}[/.-]\d\d?[/.-]\d\d?": "Ymd",
    _SHORT_DATE: None,
    rf"\d\d?[ /-]{_MONTH},?[ /-]{_YEAR}": "dBY",
    rf"{_MONTH} \d\d?,? \d{{4}}": "BdY",
}
_DATE = "|".join(_DATES)
_CLOCK = r"\d\d?[:H]\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?[AP]M)?"
OFFSET = r" ?(?:Z|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)"
WRITTEN_TIME = (
    rf"^(?:(?P<early>{_CLOCK})(?P<before>,? | - ))?(?P<date>{_DATE})"
    rf"(?:(?P<after>T|,? | - )(?P<clock>{_CLOCK})(?P<offset>{OFFSET})?)?$"
)
_OVER_TWELVE = r"(?:1[3-9]|2\d|3[01])"
_ONLY_IN_ORDER: dict[DateOrder, str] = {
    "dmy": rf"(?:^| ){_OVER_TWELVE}[/.-](?:0?\d|1[0-2])[/.-]\d\d",
    "mdy": rf"(?:^| )(?:0?\d|1[0-2])[/.-]{_OVER_TWELVE}[/.-]\d\d",
}
_HAS_SHORT_DATE = rf"(?:^| ){_SHORT_DATE}(?:$|[ ,T])"
# One date order wins if it is this many times as common. The few other dates are bad rows.
_CLEAR_MAJORITY = 20


class Layout(NamedTuple):
    format: str
    offset: int | None
    has_clock: bool


def tidy_times(text: pl.Series) -> pl.Series:
    """In the spelling that `WRITTEN_TIME` expects. SA and CH are Vietnamese for AM and PM."""
    return (
        text.str.normalize("NFKC")
        .str.to_uppercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"(\d) ?(?:SA|A\.M\.)($| )", "$1 AM$2")
        .str.replace(r"(\d) ?(?:CH|P\.M\.)($| )", "$1 PM$2")
        .str.replace(r" ?(?:UTC|GMT)([+-])(\d)$", "${1}0$2")
        .str.replace(r" ?(?:UTC|GMT)([+-])", "$1")
        .str.replace(r" ?(?:UTC|GMT)$", "Z")
        .str.replace(r"\bSEPT\b", "SEP")
    )


def layout_of(cell: str, order: Callable[[], DateOrder]) -> Layout | None:
    found = re.fullmatch(WRITTEN_TIME, cell, re.ASCII)
    if not found or (found["early"] and found["clock"]):
        return None
    parts = found.groupdict("")
    return Layout(
        _clock_format(parts["early"])
        + parts["before"]
        + _date_format(parts["date"], order)
        + parts["after"]
        + _clock_format(parts["clock"])
        + parts["offset"],
        offset_of(parts["offset"]),
        has_clock=bool(parts["early"] or parts["clock"]),
    )


def date_order(columns: list[pl.Series], given: DateOrder | None) -> DateOrder | None:
    """What the dates with a day over 12 show, over all the columns of a file."""
    dated = [text for text in columns if _is_dated(sample_of(text.drop_nulls(), 200))]
    dmy, mdy = (
        sum(int(text.str.contains(proof).sum()) for text in dated)
        for proof in _ONLY_IN_ORDER.values()
    )
    if max(dmy, mdy) <= min(dmy, mdy) * _CLEAR_MAJORITY:
        return given
    shown: DateOrder = "dmy" if dmy > mdy else "mdy"
    if given not in (None, shown):
        raise BadInput(
            f"{max(dmy, mdy):,} of the file's dates can only be {shown}, and not {given}. "
            "Leave --date-order out.",
            question=questions.question("date_order", [""]),
        )
    return shown


def order_without_evidence(text: pl.Series) -> DateOrder:
    """If the file does not show its date order, only dates such as 04/04/2026 can be read."""
    parts = text.str.extract_groups(r"(?:^| )0?(\d\d?)[/.-]0?(\d\d?)[/.-]\d\d").struct.unnest()
    differs = parts["1"] != parts["2"]
    if differs.any():
        raise Ambiguous(
            first_index(differs),
            "may have the day or the month first, and the file's dates do not settle which. "
            "Say so with --date-order dmy or --date-order mdy",
            questions.DATE_ORDER,
        )
    return "dmy"


def refuse_half_converted(text: pl.Series) -> None:
    """A spreadsheet set to the other date order swaps the dates it can, and leaves the others."""
    short = text.str.contains(_HAS_SHORT_DATE)
    converted = text.str.contains(r"^\d{4}-\d\d-\d\d")
    if (
        short.any()
        and converted.any()
        and text.filter(short).str.contains("|".join(_ONLY_IN_ORDER.values())).all()
        and text.filter(converted).str.contains(r"^\d{4}-\d\d-(?:0\d|1[0-2])").all()
    ):
        raise Ambiguous(
            first_index(short),
            "is text, while every date with a day up to 12 was converted: a spreadsheet set to "
            "another region has probably swapped their days and months. Use the original export, "
            "or write the whole column in one way",
        )


def _is_dated(sample: pl.Series) -> bool:
    return int(tidy_times(sample).str.contains(WRITTEN_TIME).sum()) * 2 > len(sample)


def _date_format(date: str, order: Callable[[], DateOrder]) -> str:
    known = next(codes for pattern, codes in _DATES.items() if re.fullmatch(pattern, date))
    codes = iter(known or order().replace("y", "Y"))

    def directive(part: re.Match[str]) -> str:
        code = next(codes)
        is_short = (code, len(part[0])) in {("Y", 2), ("B", 3)}
        return f"%{code.lower() if is_short else code}"

    return re.sub(r"\d+|[A-Z]+", directive, date)


def _clock_format(clock: str) -> str:
    directives = iter(["%I" if clock.endswith("M") else "%H", "%M", "%S", "%.f"])
    return re.sub("[AP]M", "%p", re.sub(r"\.?\d+", lambda _: next(directives), clock))


def offset_of(written: str) -> int | None:
    if not written:
        return None
    digits = re.sub(r"\D", "", written).ljust(4, "0")
    return (-1 if "-" in written else 1) * (int(digits[:2]) * HOUR + int(digits[2:]) * MINUTE)
