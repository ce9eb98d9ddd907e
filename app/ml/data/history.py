"""Past orders with their outcomes, typed and ready to learn from."""

from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from app.domain import lateness
from app.domain.events import no_events
from app.domain.times import Instant
from app.ml.data.schema import Column, Field


@dataclass(frozen=True)
class History:
    """`frame` has one row an order, oldest first, and always the five core columns.

    Times are instants, and a date promise is the end of its day. A core column that the source
    lacks is all null. Each of `fields` is a column of its kind's dtype, categories in their
    canonical spelling.
    """

    frame: pl.DataFrame
    fields: list[Field]
    timezone: str
    watermark: Instant | None
    date_promises: bool = False
    has_durations: bool = True
    """If false, the source states its labels, and `frame` has them as a Boolean `is_late`."""
    from_database: bool = False
    """If true, `frame` has each order's own watermark as `_known_through`.

    A history to learn from then also has `_probability` and `_alerted`, from each decision.
    """
    events: pl.DataFrame = field(default_factory=no_events)
    """Tracking events as `order_id`, `event` and `at`. Some may belong to no order here."""
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the reader should be told: skipped rows, repeats, unreadable cells."""

    def has(self, column: str) -> bool:
        return self.frame[column].null_count() < self.frame.height

    def known_through(self) -> pl.Expr:
        """For each order, the time up to which silence means "not delivered yet"."""
        return pl.col("_known_through") if self.from_database else pl.lit(self.watermark, pl.Int64)

    def is_late(self) -> pl.Series:
        """What is known of each order. Null: pending, or cancelled before its promise."""
        label = lateness.is_late(self.known_through()) if self.has_durations else pl.col("is_late")
        return self.frame.with_columns(y_true=label)["y_true"]

    def labels(self) -> pl.Series:
        """`is_late` of the orders whose promise has passed: the ones to take rates from."""
        if not self.has_durations:
            return self.is_late()
        label = pl.when(lateness.due(self.known_through())).then(self.is_late())
        return self.frame.with_columns(y_true=label)["y_true"]

    def withdrawn(self) -> pl.Series:
        return self.frame.select(lateness.withdrawn()).to_series()

    def known_at(self, moment: Instant) -> Self:
        """The history as it stood then: no later order, outcome or event."""
        frame = self.frame.filter(pl.col("ordered_at") < moment).with_columns(
            pl.when(pl.col(name) <= moment).then(name) for name in ("delivered_at", "cancelled_at")
        )
        if not self.has_durations and self.has("promised_at"):
            frame = frame.with_columns(
                is_late=pl.when(pl.col("promised_at") < moment).then("is_late")
            )
        if self.from_database:
            frame = frame.with_columns(pl.col("_known_through").clip(upper_bound=moment))
        watermark = None if self.watermark is None else min(moment, self.watermark)
        events = self.events.filter(pl.col("at") <= moment)
        return replace(self, frame=frame, watermark=watermark, events=events)
