"""What can be said of an open order as things stand."""

import polars as pl
from pydantic import BaseModel, Field

from app.domain.times import Timestamp


class Outlook(BaseModel):
    late_probability: float = Field(description="As things stand. Checkout's never changes")
    expected_at: Timestamp | None = Field(description="Half of such orders arrive by then")
    expected_by: Timestamp | None = Field(
        description="Nine in ten arrive by then. Null if the order may never come"
    )
    as_of: Timestamp = Field(description="The order is known to have been open until then")


def open_until(now: pl.Expr | int, watermark: pl.Expr | int) -> pl.Expr:
    """An order with no outcome is known to be open only as far as the watermark."""
    return pl.max_horizontal("ordered_at", pl.min_horizontal(now, watermark))


def probability_now(*, fresh: pl.Expr, at_checkout: pl.Expr) -> pl.Expr:
    """`fresh` is the model's probability at `as_of`. It is null if the model cannot look again."""
    as_of = pl.col("as_of")
    return (
        pl.when(as_of > pl.col("promised_at"))
        .then(1.0)
        .when(as_of > pl.col("ordered_at"))
        .then(pl.coalesce(fresh.fill_nan(None), at_checkout))
        .otherwise(at_checkout)
    )
