"""The types that a user's own pipeline may have been fitted on, going by a sample of its orders.

scikit-learn does not record them. The likeliest is the type that the sample's file states, or that
pandas would give the column on reading it, unless one of the pipeline's encoders shows another.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import pandas as pd
import polars as pl

from app.domain.text import category
from app.domain.times import MINUTE
from app.files import cells, numbers
from app.files.table import Table
from app.files.time_layouts import WRITTEN_TIME, tidy_times
from app.ml.data.schema import Field
from app.ml.registry.inputs import ColumnType, Dtype
from app.ml.registry.own_columns import as_number
from app.ml.registry.own_steps import Remembered

TRUTH_VALUES = {"true": True, "false": False, "1": True, "0": False}


@dataclasses.dataclass(frozen=True)
class Guess:
    """One way to read a column of the sample, and to hand it to the pipeline."""

    field: Field
    values: pl.Series = dataclasses.field(compare=False)
    type: ColumnType
    spellings: dict[str, Any] = dataclasses.field(default_factory=dict)


class _Habits(NamedTuple):
    """What the user may have done to the columns before fitting. All false is the likeliest."""

    encoders_saw_changed_columns: bool
    codes_as_numbers: bool
    truths_as_text: bool
    times_as_text: bool
    text_as_category: bool


def guesses(
    sample: Table, names: Sequence[str], steps: Remembered, categories: Collection[str]
) -> Iterator[list[Guess]]:
    """Each different guess at all the columns, the likeliest first."""
    made: list[list[Guess]] = []
    for answers in sorted(product((False, True), repeat=len(_Habits._fields)), key=sum):
        habits = _Habits(*answers)
        guess = [_guess(sample, name, steps, habits, name in categories) for name in names]
        if guess not in made:
            made.append(guess)
            yield guess


def truth_type(field: Field) -> ColumnType:
    """pandas holds truth values with blanks among them as objects."""
    return ColumnType(dtype="object" if field.null_share else "bool")


def _guess(
    sample: Table, name: str, steps: Remembered, habits: _Habits, is_category: bool
) -> Guess:
    column, text = sample.column(name), sample.text(name).drop_nulls()
    known = [] if habits.encoders_saw_changed_columns else _known_categories(sample, name, steps)
    is_truth = len(text) > 0 and text.str.to_lowercase().is_in(["true", "false"]).all()
    has_zeros = text.str.contains(r"^0[0-9]").any() and not habits.codes_as_numbers
    is_number = not has_zeros and numbers.is_number(text).sum() >= 0.9 * len(text)
    if known:
        is_truth = isinstance(known[0], bool)
        is_number = not isinstance(known[0], bool | str)
    elif not is_category and not habits.times_as_text and _holds_times(column, text):
        return _times(sample, name)
    is_whole = not sample.text(name).has_nulls() and (
        column.dtype.is_integer()
        or (column.dtype == pl.String and text.str.contains(r"^-?[0-9]+$").all())
    )
    number_type: Dtype = "int" if (isinstance(known[0], int) if known else is_whole) else "float"
    takes_none = steps.null_markers.get(name, 0) is None
    if is_number and not (known or is_category):
        values = sample.numbers(name)
        number = Field(name=name, kind="number").profiled(values)
        as_objects = takes_none and values.has_nulls()
        return Guess(number, values, ColumnType(dtype="object" if as_objects else number_type))

    widths = text.str.len_bytes().unique()
    digits = widths[0] if has_zeros and not is_number and len(widths) == 1 else 0
    values = sample.categories(name, digits)
    found = Field(name=name, kind="category", digits=digits).profiled(values)
    if is_truth and not habits.truths_as_text:
        shares = found.shares | dict.fromkeys(TRUTH_VALUES, 0.0) | found.shares
        return Guess(
            found.model_copy(update={"shares": shares}), values, truth_type(found), TRUTH_VALUES
        )
    written = text.unique().sort().to_list()
    written = [n for n in map(as_number, written) if n is not None] if is_number else written
    others = [] if is_number else [v for v in steps.unnamed_categories if isinstance(v, str)]
    spellings = {
        ours: theirs
        for theirs in (*written, *(known or others))
        if (ours := found.canonical(theirs))
    }
    unsampled = {ours: 0.0 for theirs in known if (ours := found.canonical(theirs))}
    found = found.model_copy(update={"shares": found.shares | unsampled | found.shares})
    if name in steps.categorical or habits.text_as_category:
        as_category = ColumnType(dtype="category", categories=known or sorted(set(written)))
        return Guess(found, values, as_category, spellings)
    dtype: Dtype = "object" if takes_none else number_type if is_number else "text"
    return Guess(found, values, ColumnType(dtype=dtype), spellings)


def _known_categories(sample: Table, name: str, steps: Remembered) -> list[Any]:
    """An encoder whose categories are not the sample's saw the column after some other step."""
    known = [v for v in steps.categories.get(name, []) if isinstance(v, str | int | float)]
    if not known:
        return []
    is_known = sample.categories(name).is_in([category(value) or "" for value in known])
    return known if cells.share(is_known) >= 0.5 or not is_known.count() else []


def _holds_times(column: pl.Series, text: pl.Series) -> bool:
    written = tidy_times(cells.sample_of(text)).str.contains(WRITTEN_TIME)
    return column.dtype.is_temporal() or cells.share(written) > 0.9


def _times(sample: Table, name: str) -> Guess:
    dtype, read = sample.column(name).dtype, sample.time_column(name)
    sample.note_unknown(read.instants, name, "a time")
    unit = (
        dtype.time_unit if isinstance(dtype, pl.Datetime) else pd.to_datetime(["2000-01-01"]).unit
    )
    offsets = (read.written["offset"].drop_nulls().unique() // MINUTE).to_list()
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        zone = dtype.time_zone
    elif len(offsets) == 1:
        hours, minutes = divmod(abs(offsets[0]), 60)
        zone = f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"
    else:
        zone = sample.options.timezone
    return Guess(
        Field(name=name, kind="time").profiled(read.instants),
        read.instants.alias(name),
        ColumnType(dtype="datetime", unit=unit, zone=zone, has_zone=bool(offsets)),
    )
