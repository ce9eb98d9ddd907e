"""Spending a day's limited calls on its best orders, without knowing what the day will bring.

An order gets a call when fewer better orders are expected in the rest of the day than calls are
left. The past week says what to expect, and the last few hours say how today differs from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.domain.times import DAY, HOUR, MINUTE, Instant, day_start, local_day

SLOT = 15 * MINUTE

_SLOTS = 25 * HOUR // SLOT
_RECENT_SLOTS = 5 * HOUR // SLOT
_SAMPLE = 10_000
_FADING = 0.8
# Today counts as worse or better than usual only once it differs by this share of a day's risk.
_PRIOR_SHARE = 0.1
# Expect a little more than usual: a marginal call gains little, and running out early loses much.
_CAUTION = 1.2


@dataclass(frozen=True)
class Demand:
    """A sample of past would-be alerts, each standing for `weight` of them in a day."""

    time_of_day: NDArray[np.int64]
    probability: NDArray[np.float64]
    weight: NDArray[np.float64]
    threshold: float

    @classmethod
    def of_days(
        cls,
        wall_clock: NDArray[np.int64],
        probability: NDArray[np.float64],
        threshold: float,
        *,
        today: int,
        days: int,
    ) -> Self:
        """From that many whole days before today, of which the later ones count for more."""
        stride = len(probability) // _SAMPLE + 1
        days_ago, time_of_day = today - wall_clock[::stride] // DAY, wall_clock[::stride] % DAY
        weight = stride * _FADING**days_ago / np.sum(_FADING ** np.arange(1, days + 1))
        return cls(time_of_day, probability[::stride], weight, threshold)

    @cached_property
    def risk(self) -> NDArray[np.float64]:
        excess = self.weight * (self.probability - self.threshold)
        return np.bincount(self.time_of_day // SLOT, excess, _SLOTS).astype(np.float64)

    def better_to_come(self, time_of_day: int, probability: float) -> float:
        later_and_better = (self.time_of_day > time_of_day) & (self.probability > probability)
        return float(self.weight @ later_and_better)


@dataclass
class DaySoFar:
    alerts: int = 0
    risk: NDArray[np.float64] = field(default_factory=lambda: np.zeros(_SLOTS))
    """In each slot of the day, by how much its would-be alerts exceeded the threshold in all."""


@dataclass
class DayBudget:
    cap: int
    day: DaySoFar
    demand: Demand | None
    control_share: float = 0

    def allows(self, time_of_day: int, probability: float) -> bool:
        calls_left = self.cap - self.day.alerts
        if self.demand is None:
            # With nothing to judge by, the calls are spread evenly over the hours.
            return calls_left > self.cap * (23 - min(time_of_day // HOUR, 23)) / 24
        # On a day of twice the usual risk, an order ranks as one with half its odds usually would.
        worse = self._worse_than_usual(self.demand, time_of_day // SLOT)
        on_a_usual_day = probability / (probability + worse * (1 - probability))
        better = self.demand.better_to_come(time_of_day, on_a_usual_day)
        return _CAUTION * better * (1 - self.control_share) < calls_left

    def _worse_than_usual(self, demand: Demand, slot: int) -> float:
        recent = slice(max(slot - _RECENT_SLOTS, 0), slot)
        prior = _PRIOR_SHARE * demand.risk.sum() + 1e-9
        return float((self.day.risk[recent].sum() + prior) / (demand.risk[recent].sum() + prior))


class CallBudget:
    """The budget of each business day, which is made when the day is first asked about."""

    def __init__(self, of_day: Callable[[date], DayBudget], zone: str) -> None:
        self._of_day = cache(of_day)
        self._zone = zone

    def allows(self, at: Instant, probability: float) -> bool:
        budget, time_of_day = self._place(at)
        return budget.allows(time_of_day, probability)

    def record(self, at: Instant, excess: float, *, alert: bool) -> None:
        """Count an order whose probability was over the threshold by `excess`."""
        budget, time_of_day = self._place(at)
        budget.day.risk[time_of_day // SLOT] += excess
        budget.day.alerts += alert

    def _place(self, at: Instant) -> tuple[DayBudget, int]:
        day = local_day(at, self._zone)
        return self._of_day(day), at - day_start(day, self._zone)
