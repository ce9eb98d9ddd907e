"""A model's input fields, with what training saw in each."""

from typing import Any, Literal, Self, TypeAlias

import numpy as np
import polars as pl
from pydantic import BaseModel

from app.domain.text import category
from app.ml.data.column_reasons import Why

Kind: TypeAlias = Literal["number", "category", "time"]
ReadAs: TypeAlias = Kind | Literal["event", "price"]

CORE = ("order_id", "ordered_at", "promised_at", "delivered_at", "cancelled_at")
DTYPES: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "category": pl.String(),
    "time": pl.Int64(),
}

_MOST_CATEGORIES = 50_000


class Column(BaseModel, frozen=True):
    """How one column of a history was read. `read_as` is null when it was left out."""

    name: str
    read_as: ReadAs | None
    why: str
    header: str = ""
    """As the file spells it."""
    code: str = ""
    values: dict[str, str] = {}
    """`why` as a key of `column_reasons.SENTENCES`, and the values for that sentence."""

    @classmethod
    def of(cls, name: str, read_as: ReadAs | None, why: Why) -> Self:
        return cls(name=name, read_as=read_as, why=why.text(name), code=why.code, values=why.values)


class Field(BaseModel, frozen=True):
    name: str
    kind: Kind
    digits: int = 0
    """The width of a numeric code, such as a postcode."""
    null_share: float = 0
    percentiles: list[float] = []
    """Of a number: the 101 values from its least to its greatest."""
    shares: dict[str, float] = {}
    """Of a category: each value's share of the orders, commonest first."""

    def canonical(self, value: Any) -> str | None:
        return category(value, self.digits)

    def as_sent(self) -> pl.Expr:
        """Its column of a history, in the form that checkout sends."""
        column = pl.col(self.name)
        if self.kind == "time":
            return column.cast(pl.Datetime("us", "UTC")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return column

    def profiled(self, values: pl.Series) -> Self:
        """This field, with a summary of the values that training saw."""
        known = values.drop_nulls()
        seen: dict[str, Any] = {"null_share": values.null_count() / max(len(values), 1)}
        if self.kind == "number" and len(known):
            seen["percentiles"] = np.percentile(known.to_numpy(), range(101)).tolist()
        elif self.kind == "category":
            counts = known.alias("value").value_counts(normalize=True, name="share")
            commonest = counts.sort("share", "value", descending=[True, False])
            seen["shares"] = dict(commonest.head(_MOST_CATEGORIES).iter_rows())
        return self.model_copy(update=seen)

    def usual_range(self) -> tuple[float, float]:
        """Past this, a number is far outside what training saw."""
        if not self.percentiles:
            return -np.inf, np.inf
        least, greatest = self.percentiles[0], self.percentiles[-1]
        margin = (greatest - least) / 2
        return (max(least - margin, 0) if least >= 0 else least - margin), greatest + margin

    def example(self) -> float | str | None:
        if self.kind == "number":
            return round(self.percentiles[50], 2) if self.percentiles else None
        return next(iter(self.shares), None)
