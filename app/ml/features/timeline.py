"""How long past orders took, or have taken so far."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from app.domain.times import Instant
from app.ml.data.history import History
from app.ml.data.plain import Floats, Hashes, Ints

_DELAY_UNITS = 64


@dataclass(frozen=True)
class Timeline:
    """What became of some orders, as microseconds since each was placed."""

    ordered_at: Ints
    window: Floats
    duration: Floats
    """Infinite while undelivered."""
    watched: Floats
    """When news of an undelivered order ends: it was cancelled, or its own watermark is there."""

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        def since(moment: pl.Expr) -> Floats:
            elapsed = (moment - pl.col("ordered_at")).cast(pl.Float64).fill_null(np.inf)
            return frame.select(elapsed.clip(lower_bound=0)).to_series().to_numpy()

        return cls(
            frame["ordered_at"].to_numpy(),
            since(pl.col("promised_at")),
            since(pl.col("delivered_at")),
            since(pl.when(pl.col("delivered_at").is_null()).then("cancelled_at")),
        )

    def __getitem__(self, rows: Any) -> "Timeline":
        return Timeline(
            self.ordered_at[rows], self.window[rows], self.duration[rows], self.watched[rows]
        )


@dataclass(frozen=True)
class Past:
    """Orders, oldest first, with their hashes of the live keys and their order effects."""

    timeline: Timeline
    hashes: Hashes
    effects: Floats
    tightness: Floats

    def between(self, start: Instant, end: Instant) -> "Past":
        rows = slice(*self.timeline.ordered_at.searchsorted([start, end]))
        return Past(
            self.timeline[rows], self.hashes[rows], self.effects[rows], self.tightness[rows]
        )


def as_past(history: History) -> pl.DataFrame:
    """The history's orders, as the `past` that live conditions are taken from.

    A stored order has its own watermark. No news of it comes after that time, so it then leaves the
    open orders as a cancelled one does.
    """
    if not history.from_database:
        return history.frame
    return history.frame.with_columns(pl.coalesce("cancelled_at", history.known_through()))


def to_log(duration: Floats, typical: float) -> Floats:
    """The offset keeps a duration of nothing, as between two equal dates, from being an outlier."""
    return np.log(duration / typical + 0.1)


def from_log(log_duration: Floats, typical: float) -> Floats:
    return np.asarray((np.exp(log_duration) - 0.1).clip(0) * typical)


def delay(line: Timeline, typical: float) -> Floats:
    """How long after its promise each order arrived, in whole units that damp the extremes."""
    damped: Floats = np.arcsinh(8 * (line.duration - line.window) / typical).clip(-3, 3)
    return np.rint(_DELAY_UNITS * damped)
