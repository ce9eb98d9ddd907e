"""The four things that can happen to an order, and what each costs."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.domain.text import Name

HIGHEST_PRICE = 1e15
Price = Annotated[float, Field(ge=0, le=HIGHEST_PRICE, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]

PRICES = ("cost_fp", "cost_fn", "cost_tp")
_NEVER = math.nextafter(1, 2)


def with_own_prices(orders: pl.DataFrame) -> pl.DataFrame:
    """The frame with all three price columns. A null price is the policy's."""
    return orders.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in PRICES if name not in orders
    )


class Confusion(BaseModel, frozen=True):
    tp: int = Field(description="Alerted, and late")
    fp: int = Field(description="Alerted, but on time: a needless call")
    fn: int = Field(description="Late with no alert: an unwarned customer")
    tn: int = Field(description="On time with no alert")

    @classmethod
    def of(cls, *, y_true: NDArray[np.bool_], y_pred: NDArray[np.bool_]) -> Self:
        tp = int(np.count_nonzero(y_true & y_pred))
        fp = int(np.count_nonzero(y_pred)) - tp
        fn = int(np.count_nonzero(y_true)) - tp
        return cls(tp=tp, fp=fp, fn=fn, tn=len(y_true) - tp - fp - fn)


class Costs(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cost_fp: Price = Field(default=8000, description="A needless call")
    cost_fn: Price = Field(default=50_000, description="A late order with no warning")
    cost_tp: Price = Field(default=0, description="A late order whose customer was warned")
    currency: Name = "VND"

    @model_validator(mode="after")
    def _warning_pays(self) -> Self:
        if self.cost_fn <= self.cost_tp:
            raise ValueError("cost_fn must exceed cost_tp, or no alert could ever pay")
        return self

    @property
    def cost_optimal_threshold(self) -> float:
        """The probability at which an alert's expected saving is zero."""
        if self.cost_fn <= self.cost_tp:
            return _NEVER
        return self.cost_fp / (self.cost_fp + self.cost_fn - self.cost_tp)

    def optimal_threshold_of_each(self) -> pl.Expr:
        """For a frame that has each order's own prices, null where they are these."""
        fp, fn, tp = (pl.col(name).fill_null(getattr(self, name)) for name in PRICES)
        return pl.when(fn > tp).then(fp / (fp + fn - tp)).otherwise(_NEVER)

    def with_prices(self, own: Mapping[str, float] | None) -> Self:
        """With an order's own prices. Unlike the policy's, they may make a warning worthless."""
        return self.model_copy(update=own) if own else self

    def cost(self, *, tp: Any, fp: Any, fn: Any) -> Any:
        """Of counts, or of arrays of counts."""
        return self.cost_fp * fp + self.cost_fn * fn + self.cost_tp * tp

    def expected_saving(self, probability: Any) -> Any:
        """Of one alert, or of an array of them."""
        return probability * (self.cost_fn - self.cost_tp) - (1 - probability) * self.cost_fp

    def probability_that_saves(self, saving: Any) -> Any:
        """The inverse of `expected_saving`. It exceeds 1 for more than these prices can save."""
        return (saving + self.cost_fp) / (self.cost_fp + self.cost_fn - self.cost_tp)
