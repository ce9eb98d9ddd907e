"""Whether a field's recent values still look like those of training.

The yardstick is how much the field moved from day to day in training, so that weather may swing
and distances may not. Nothing here is a significance test: more orders never make it touchier.
"""

import math
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from app.domain.health import Finding
from app.domain.times import DAY
from app.ml.data.schema import Field

FEWEST_ORDERS = 50

# A share must rise this far above the worst day of training.
_RISE = 0.2


class Usual(BaseModel, frozen=True):
    """The extremes of one field over the days of training."""

    most_null: float
    most_new: float = 0
    most_of_one_value: float = 0
    lowest_median: float | None = None
    highest_median: float | None = None
    smallest_size: float = 0
    """The lowest median of its absolute values."""

    @classmethod
    def of(cls, field: Field, frame: pl.DataFrame) -> Self:
        value = pl.col(field.name)
        figures = {"most_null": value.is_null().mean()}
        if field.kind == "number":
            figures["median"] = value.median()
            figures["size"] = value.abs().median()
        elif field.kind == "category":
            figures["most_new"] = pl.col("_new").mean()
            figures["most_of_one_value"] = value.drop_nulls().unique_counts().max() / pl.len()
        days = (
            frame.with_columns(_day=_days(frame), _new=value.is_first_distinct())
            # At first every value is new, which says nothing of later days.
            .with_columns(_new=pl.col("_new") & (pl.int_range(pl.len()) >= pl.len() // 2))
            .group_by("_day")
            .agg(**figures)
            .drop("_day")
        )
        if field.kind == "number":
            days = days.with_columns(
                highest_median="median",
                lowest_median=pl.min("median"),
                smallest_size=pl.min("size"),
            )
        worst = days.max().row(0, named=True)
        return cls.model_validate({name: n for name, n in worst.items() if n is not None})

    def is_often_null(self, field: Field, recent: pl.Series) -> bool:
        # A field that was missing for some days of training is still worth a word when it goes.
        usual = min(self.most_null, field.null_share + 0.5)
        return recent.null_count() / len(recent) > usual + min(_RISE, (1 - usual) / 2)

    def drift(self, field: Field, recent: pl.Series) -> Finding | None:
        if self.is_often_null(field, recent):
            null = recent.null_count() / len(recent)
            return _finding(
                "field_null", field, share=f"{null:.0%}", usual=f"{field.null_share:.0%}"
            )
        known = recent.drop_nulls()
        if len(known) < FEWEST_ORDERS / 2 or field.kind == "time":
            return None
        return self._of_number(field, known) if field.percentiles else self._of_text(field, known)

    def _of_number(self, field: Field, known: pl.Series) -> Finding | None:
        values = known.to_numpy()
        least, greatest = field.usual_range()
        median = float(np.median(values))
        size = np.abs(values)
        # A change of unit, even in a field that is mostly zero or that swings through zero.
        swollen = np.mean(size > 10 * max(-least, greatest, 1)) > 0.05
        shrunk = np.median(size) < self.smallest_size / 3
        far_out = np.mean((values < least) | (values > greatest)) >= 0.5
        if not (swollen or shrunk or far_out) and self._is_usual(field, median):
            return None
        now, usual = (_typical(each) for each in (values, np.array(field.percentiles)))
        return _finding("field_shifted", field, value=_figure(now), usual=_figure(usual))

    def _is_usual(self, field: Field, median: float) -> bool:
        low, high = self.lowest_median, self.highest_median
        if low is None or high is None:
            return True
        low, high = min(low, field.percentiles[25]), max(high, field.percentiles[75])
        if low == high:
            # Nearly always one value, such as no rain: only leaving its whole range is news.
            low, high = field.percentiles[0], field.percentiles[-1]
        margin = (high - low) / 2
        return low - margin <= median <= high + margin

    def _of_text(self, field: Field, known: pl.Series) -> Finding | None:
        new = known.filter(~known.is_in(list(field.shares)))
        # Training keeps only its commonest values; the rest look new without being so.
        unlisted = 1 - math.fsum(field.shares.values())
        if len(new) / len(known) > self.most_new + unlisted + _RISE:
            return _finding(
                "field_unseen", field, share=f"{len(new) / len(known):.0%}", value=new[0]
            )
        value, count = known.value_counts(sort=True, name="_count").row(0)
        if count / len(known) > max(self.most_of_one_value + _RISE, 0.9):
            return _finding("field_stuck", field, share=f"{count / len(known):.0%}", value=value)
        return None


def _days(frame: pl.DataFrame) -> pl.Expr:
    """Runs of orders that are each as long as an average day, and long enough to judge."""
    span = frame.select(pl.max("ordered_at") - pl.min("ordered_at")).item() or 0
    a_day = frame.height * DAY // span if span > DAY else 0
    runs = max(frame.height // max(a_day, FEWEST_ORDERS), 1)
    return pl.int_range(pl.len(), dtype=pl.Int64) * runs // pl.len()


def _finding(code: str, field: Field, **values: str) -> Finding:
    return Finding(code=code, field=field.name, values=values)


def _figure(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"


def _typical(values: NDArray[np.float64]) -> float:
    """Zero is the same in every unit, so where it is the median, the rest say more."""
    is_mostly_zero = not np.median(values) and values.any()
    return float(np.median(values[values != 0] if is_mostly_zero else values))
