"""Whether an order was late: the one definition, for files and for stored orders alike."""

import polars as pl

from app.domain.times import Instant

_promise = pl.col("promised_at")
ENDED = pl.coalesce("delivered_at", "cancelled_at")


def withdrawn() -> pl.Expr:
    """Cancelled before its promise: neither late nor on time."""
    return (pl.col("delivered_at").is_null() & (pl.col("cancelled_at") <= _promise)).fill_null(
        False
    )


def due(watermark: Instant | pl.Expr | None) -> pl.Expr:
    """The promise has passed. Until then only quick orders have outcomes, which flatters rates."""
    passed = pl.lit(False) if watermark is None else _promise < watermark
    return (passed | (_promise < ENDED)).fill_null(False)


def is_late(watermark: Instant | pl.Expr | None) -> pl.Expr:
    """True or false where that is known; null for an order that is pending or withdrawn."""
    return (
        pl.when(withdrawn())
        .then(None)
        .when(ENDED.is_not_null())
        .then(_promise < ENDED)
        .when(due(watermark))
        .then(True)
    )
