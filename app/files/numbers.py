"""Numbers as people write them: 1.250.000, 1,234.5, 0,35, 35%, 12 kg."""

from collections.abc import Callable

import polars as pl

from app.files import questions
from app.files.cells import Ambiguous, apply, first_index, sample_of
from app.files.options import DecimalMark

EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""Eight, or eight thousand."""

_SIGNS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_DONG = r"₫|đồng|đ|vnđ|vnd"
CURRENCIES = rf"r\$|[$€£¥]|usd|eur|{_DONG}"
UNITS = r"kg|g|gr|gram|lbs?|km/h|kmh|km|mi|cm|mm|m|m3|cm3|ml|l|°c|mins?|phút"
_CURRENCY = rf"^(?:{CURRENCIES}) ?| ?(?:{CURRENCIES})$"
_UNIT = rf"[0-9] ?({UNITS})$"
_SPACED_GROUPS = r"^[+-]?[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?$"
# One decimal mark wins if the column shows it this many times as often as the other.
_CLEAR_MAJORITY = 20


def as_numbers(text: pl.Series, ask_mark: Callable[[bool], DecimalMark | None]) -> pl.Series:
    """Null for a cell that is no number.

    `ask_mark` is asked for the decimal mark when the column does not show it, and is told whether
    the doubtful cells all look like round amounts.
    """
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and _is_plain(text):
        return finite(plain)
    readings = _readings(text)
    doubtful = readings.filter(pl.col("point") != pl.col("comma"))
    mark = _mark(readings)
    if mark is None and doubtful.height:
        mark = ask_mark(doubtful["cell"].str.contains(r"00\D*$").all())
        if mark is None:
            raise Ambiguous(
                first_index(text.is_in(doubtful["cell"].implode())),
                "may have a decimal mark or a thousands mark, and the column does not show which. "
                "Say which mark is the decimal one, with --decimal point or --decimal comma",
                questions.DECIMAL,
            )
    preferred = ("comma", "point") if mark == "comma" else ("point", "comma")
    values = readings.select(pl.coalesce(preferred)).to_series()
    return finite(text.replace_strict(readings["cell"], values, default=None))


def as_fractions(text: pl.Series) -> pl.Series:
    """Numbers too small for a thousands mark, so that either mark is the decimal one."""
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count():
        return finite(plain)
    bare = text.str.normalize("NFKC").str.replace(",", ".", literal=True)
    return finite(_percent_as_exponent(bare).cast(pl.Float64, strict=False))


def is_number(text: pl.Series) -> pl.Series:
    return as_numbers(text, lambda _: "point").is_not_null()


def decimal_mark(columns: list[pl.Series]) -> DecimalMark | None:
    """The mark that all these columns of numbers agree on."""
    samples = (sample_of(text.drop_nulls()) for text in columns)
    marks = {_mark(_readings(text)) for text in samples if len(text) and is_number(text).all()}
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def refuse_half_converted(text: pl.Series, values: pl.Series) -> None:
    """A spreadsheet set to the other decimal mark makes 250 of 250.000, and leaves 1.250.000."""
    millions = text.str.contains(r"^[0-9]{1,3}(?:[.,][0-9]{3}){2,}$")
    small = values.is_between(0, 1000, closed="none")
    if millions.any() and int(small.sum()) >= 5 and not values.is_between(1000, 999_999).any():
        raise Ambiguous(
            first_index(millions),
            "is in the millions, and the column has amounts under 1,000 but none between: a "
            "spreadsheet set to another region has probably cut their thousands off. Use the "
            "original export, or write the amounts without separators",
        )


def finite(numbers: pl.Series) -> pl.Series:
    return apply(numbers, pl.when(pl.first().is_finite()).then(pl.first()))


def _is_plain(text: pl.Series) -> bool:
    doubtful = int(text.str.contains(EITHER_WAY).sum())
    shown = int(text.str.contains(".", literal=True).sum()) - doubtful
    return doubtful <= shown * _CLEAR_MAJORITY


def _readings(text: pl.Series) -> pl.DataFrame:
    """Each distinct `cell`, its `count`, and its value with a decimal `point` or `comma`."""
    cells = text.drop_nulls().alias("cell").value_counts()
    written = cells["cell"].str.normalize("NFKC").str.to_lowercase()
    bare = _without_unit(written, cells["count"]).str.replace_all(_CURRENCY, "")
    bare = bare.str.replace("−", "-", literal=True).str.replace(r"^\(([0-9.,]+)\)$", "-$1")
    bare = bare.str.replace_all("[ '’]", "").zip_with(bare.str.contains(_SPACED_GROUPS), bare)
    # The đồng has no fractions.
    grouped = written.str.contains(_DONG) & bare.str.contains(EITHER_WAY)
    bare = _percent_as_exponent(bare.str.replace("[.,]", "").zip_with(grouped, bare))
    return cells.with_columns(point=_read(bare, ".", ","), comma=_read(bare, ",", "."))


def _without_unit(cells: pl.Series, counts: pl.Series) -> pl.Series:
    """Only the unit of most of the column goes: "500 g" among kilograms is not 500."""
    units = pl.DataFrame({"unit": cells.str.extract(_UNIT), "count": counts})
    usual = units.filter(pl.col("count").sum().over("unit") * 2 > counts.sum())["unit"].drop_nulls()
    return cells.str.strip_suffix(usual[0]).str.strip_chars_end() if len(usual) else cells


def _percent_as_exponent(cells: pl.Series) -> pl.Series:
    """Dividing by 100 could move 13.79% off the threshold 0.1379 by a rounding error."""
    return cells.str.replace(" ?%$", "e-2")


def _read(cells: pl.Series, decimal: str, thousands: str) -> pl.Series:
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+"
    fits = cells.str.contains(rf"^[+-]?(?:{whole})(?:[{decimal}][0-9]*)?(?:e[+-]?[0-9]+)?$")
    plain = cells.str.replace_all(thousands, "", literal=True).str.replace(
        decimal, ".", literal=True
    )
    return plain.cast(pl.Float64, strict=False).set(~fits, None)


def _mark(readings: pl.DataFrame) -> DecimalMark | None:
    def cells(which: pl.Expr) -> int:
        return int(readings.filter(which)["count"].sum())

    for (mark, sign), other in zip(_SIGNS.items(), reversed(_SIGNS), strict=True):
        shown = cells(pl.col(mark).is_not_null() & pl.col(other).is_null())
        contrary = cells(pl.col(other).is_not_null() & pl.col(mark).is_null())
        # One slip such as 15.00 must not turn a column of 15.000 into fifteens.
        amounts = cells(pl.col("cell").str.contains(rf"^[1-9][0-9]{{0,2}}[{sign}][0-9]00$"))
        if shown > contrary * _CLEAR_MAJORITY and shown * _CLEAR_MAJORITY >= amounts:
            return mark
    return None
