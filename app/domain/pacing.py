"""Spending a day's limited calls on its best orders, without knowing what the day will bring."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.domain.times import DAY, HOUR, wall_clock

_SAMPLE = 10_000


@dataclass(frozen=True)
class Demand:
    """A sample of would-be alerts, each standing for `weight` alerts in a day."""

    time_of_day: NDArray[np.int64]
    probability: NDArray[np.float64]
    weight: float

    @classmethod
    def of(
        cls, ordered_at: NDArray[np.int64], probability: NDArray[np.float64], zone: str, days: float
    ) -> Self:
        stride = len(probability) // _SAMPLE + 1
        return cls(
            wall_clock(ordered_at[::stride], zone) % DAY, probability[::stride], stride / days
        )

    @classmethod
    def steady(cls, calls: int) -> Self:
        """With nothing to judge by, the calls are spread evenly over the day."""
        hours = np.arange(1, 24) * HOUR
        return cls(hours, np.full(len(hours), np.inf), calls / 24)

    def scaled(self, share: float) -> Self:
        return replace(self, weight=self.weight * share)

    def better_to_come(self, time_of_day: int, probability: float) -> float:
        later_and_better = (self.time_of_day > time_of_day) & (self.probability > probability)
        return self.weight * int(np.count_nonzero(later_and_better))


@dataclass
class DayBudget:
    calls_left: int
    demand: Demand

    def worth_a_call(self, time_of_day: int, probability: float) -> bool:
        """When fewer better orders are expected in the rest of the day than calls are left."""
        return self.demand.better_to_come(time_of_day, probability) < self.calls_left
