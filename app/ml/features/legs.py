"""The legs of an order's journey, and how long each usually takes.

Leg 0 runs from the order to its delivery. Then come the legs from each event to the delivery, and
then those from the order to each event.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from app.domain.times import HOUR
from app.ml.data.plain import Floats, Ints, Plain
from app.ml.features.encoding import Encoded
from app.ml.features.event_times import event_times
from app.ml.features.order_effects import OrderEffects
from app.ml.features.timeline import Timeline

KNOTS = np.linspace(-4, 4, 65)
"""Margins, on the scale of arcsinh, at which each leg's cumulative hazard is given."""
_OFFSET = 0.1
_APART = 1000
"""Keeps the legs' curves apart on one line, so that one interpolation serves them all."""
_SKEW = 0.1


@dataclass(frozen=True)
class Usual:
    """How long some orders' legs usually take. The arrays have one shape, often (orders, legs)."""

    typical: Floats
    location: Floats
    spread: Floats

    def __getitem__(self, which: Any) -> "Usual":
        return Usual(self.typical[which], self.location[which], self.spread[which])

    def margin(self, duration: Floats) -> Floats:
        """In spreads above the usual log duration."""
        return (log_duration(duration, self.typical) - self.location) / self.spread

    def duration(self, margin: Floats | float) -> Floats:
        scaled = np.exp(np.minimum(self.location + margin * self.spread, 20))
        return np.asarray(np.maximum(scaled - _OFFSET, 0) * self.typical)


def log_duration(duration: Floats, typical: Floats) -> Floats:
    return np.log(np.maximum(duration, 0) / typical + _OFFSET)


@dataclass(frozen=True)
class Spans:
    """In microseconds since each order, of shape (orders, legs). Infinite: it has not happened."""

    start: Floats
    end: Floats

    @classmethod
    def of(cls, line: Timeline, happened: Floats) -> Self:
        """`happened` has shape (orders, events). An event after its order ended is ignored."""
        ended = np.minimum(line.duration, line.watched)[:, None]
        happened = np.where(happened < ended, happened, np.inf)
        placed = np.zeros((len(happened), 1))
        delivered = np.repeat(line.duration[:, None], 1 + happened.shape[1], axis=1)
        return cls(
            np.hstack([placed, happened, np.zeros_like(happened)]), np.hstack([delivered, happened])
        )


class Legs(Plain):
    names: list[str]
    """The events, in the order in which they usually happen."""
    expected: list[bool]
    """For each event, whether most orders have it, so that its absence means something."""
    typical: Floats
    """Each leg's median duration."""
    effects: OrderEffects
    """Its columns are each leg's usual log duration, and then each leg's spread."""
    hazards: Floats
    """Of shape (legs, knots): minus the log of the share of orders that take longer."""

    def happened(self, orders: pl.DataFrame, events: pl.DataFrame) -> Floats:
        return event_times(orders, events, self.names, skew=skew(self.typical[0]))

    def usual(self, orders: Encoded) -> Usual:
        return as_usual(self.typical, self.effects.predict(with_window(orders)))

    def hazard(self, leg: Ints | int, margin: Floats) -> Floats:
        place = np.arcsinh(margin).clip(KNOTS[0], KNOTS[-1])
        places, hazards = self._line
        return np.asarray(np.interp(place + leg * _APART, places, hazards) - leg * _APART)

    def margin_at(self, leg: Ints | int, hazard: Floats) -> Floats:
        """The inverse of `hazard`."""
        places, hazards = self._line
        hazard = np.minimum(hazard, self.hazards[leg, -1])
        return np.asarray(np.sinh(np.interp(hazard + leg * _APART, hazards, places) - leg * _APART))

    @cached_property
    def _line(self) -> tuple[Floats, Floats]:
        offsets = _APART * np.arange(len(self.hazards))[:, None]
        return (KNOTS + offsets).ravel(), (self.hazards + offsets).ravel()


def skew(typical: float) -> float:
    """How far two systems' clocks or watermarks may differ before it matters."""
    return _SKEW * typical


def as_usual(typical: Floats, predicted: Floats) -> Usual:
    location, spread = predicted[:, : len(typical)], predicted[:, len(typical) :]
    return Usual(np.broadcast_to(typical, location.shape), location, spread)


def with_window(orders: Encoded) -> Encoded:
    """A promise holds what the business knew about the order, so it helps to predict each leg."""
    numbers = np.column_stack([orders.numbers, np.log1p(orders.window / HOUR)])
    return Encoded(orders.parts, numbers, orders.window)
