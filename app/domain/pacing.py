"""Spending a day's limited calls on its best orders, without knowing what the day will bring.

An order gets a call when fewer better orders are expected in the rest of the day than calls are
left. The past week says what to expect, and the last few hours say how today differs from it.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from app.domain.period import Period
from app.domain.policy import Policy
from app.domain.schedule import first_call
from app.domain.times import DAY, HOUR, MINUTE, Instant, local_day

PAST_DAYS = 7
SLOT = 15 * MINUTE

_SLOTS = 25 * HOUR // SLOT
_RECENT_SLOTS = 5 * HOUR // SLOT
_SAMPLE = 10_000
_FADING = 0.8
# Today counts as worse or better than usual only once it differs by this share of a day's risk.
_PRIOR_SHARE = 0.1
# Expect a little more than usual: a marginal call gains little, and running out early loses much.
_CAUTION = 1.2


class WantedCall(NamedTuple):
    """A final decision at or over the threshold, whether or not it got a call."""

    at: Instant
    probability: float
    prices: Mapping[str, float] | None
    is_made: bool


@dataclass(frozen=True)
class Demand:
    """A sample of past would-be alerts, each standing for `weight` of them in a day."""

    time_of_day: NDArray[np.int64]
    probability: NDArray[np.float64]
    weight: NDArray[np.float64]
    threshold: float

    @classmethod
    def of_days(cls, past: Sequence[WantedCall], policy: Policy, today: date, first: date) -> Self:
        """From the whole days from `first` to yesterday. Later days count for more."""
        stride = len(past) // _SAMPLE + 1
        places = [place(policy, wanted.at) for wanted in past[::stride]]
        days_ago = np.array([(today - day).days for day, _ in places])
        days = (first + timedelta(days=n) for n in range((today - first).days))
        open_days = [(today - d).days for d in days if not counted_on(policy, d).is_empty]
        return cls(
            np.array([time_of_day for _, time_of_day in places], np.int64),
            np.array([rank(policy, each.probability, each.prices) for each in past[::stride]]),
            stride * _FADING**days_ago / (sum(_FADING**n for n in open_days) or 1),
            policy.effective_threshold,
        )

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0), np.empty(0), 0)

    @cached_property
    def risk(self) -> NDArray[np.float64]:
        excess = self.weight * (self.probability - self.threshold).clip(0)
        return np.bincount(self.time_of_day // SLOT, excess, _SLOTS).astype(np.float64)

    def better_to_come(self, time_of_day: int, probability: float) -> float:
        later_and_better = (self.time_of_day > time_of_day) & (self.probability > probability)
        return float(self.weight @ later_and_better)


def first_day_to_learn_from(policy: Policy, today: date, first_decision: Instant) -> date:
    """The first day on record may be only part of a day, so it is left out."""
    after_first = place(policy, first_decision)[0] + timedelta(days=1)
    return max(after_first, today - timedelta(days=PAST_DAYS))


@dataclass
class DaySoFar:
    alerts: int = 0
    risk: NDArray[np.float64] = field(default_factory=lambda: np.zeros(_SLOTS))
    """In each slot of the day, by how much its would-be alerts exceeded the threshold in all."""

    def add(self, policy: Policy, wanted: WantedCall) -> None:
        excess = rank(policy, wanted.probability, wanted.prices) - policy.effective_threshold
        self.risk[place(policy, wanted.at)[1] // SLOT] += max(excess, 0)
        self.alerts += wanted.is_made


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
        on_time = max(1 - probability, 0)
        on_a_usual_day = probability / (probability + worse * on_time) if on_time else probability
        better = self.demand.better_to_come(time_of_day, on_a_usual_day)
        return _CAUTION * better * (1 - self.control_share) < calls_left

    def _worse_than_usual(self, demand: Demand, slot: int) -> float:
        recent = slice(max(slot - _RECENT_SLOTS, 0), slot)
        prior = _PRIOR_SHARE * demand.risk.sum() + 1e-9
        return float((self.day.risk[recent].sum() + prior) / (demand.risk[recent].sum() + prior))


class CallBudget:
    """The budget of each business day, which is made when the day is first asked about."""

    def __init__(self, policy: Policy, of_day: Callable[[date], DayBudget]) -> None:
        self._policy = policy
        self._of_day = cache(of_day)

    def allows(self, at: Instant, probability: float, prices: Mapping[str, float] | None) -> bool:
        day, time_of_day = place(self._policy, at)
        return self._of_day(day).allows(time_of_day, rank(self._policy, probability, prices))

    def record(self, wanted: WantedCall) -> None:
        self._of_day(place(self._policy, wanted.at)[0]).day.add(self._policy, wanted)


class SimulatedBudget(CallBudget):
    """For decisions that are made in time order and stored nowhere, as a backtest's are."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy, self._new_day)
        self._wanted: list[WantedCall] = []

    def record(self, wanted: WantedCall) -> None:
        super().record(wanted)
        self._wanted.append(wanted)

    def _new_day(self, day: date) -> DayBudget:
        policy, demand = self._policy, Demand.none()
        first = self._wanted and first_day_to_learn_from(policy, day, self._wanted[0].at)
        if first and first < day:
            since = bisect_left(self._wanted, counted_on(policy, first).start, key=lambda w: w.at)
            demand = Demand.of_days(self._wanted[since:], policy, day, first)
        return DayBudget(policy.capacity_on(day) or 0, DaySoFar(), demand, policy.control_share)


def rank(policy: Policy, probability: float, prices: Mapping[str, float] | None) -> float:
    """The probability at which an order at the policy's prices would save as much as this one."""
    if not prices:
        return probability
    saving = policy.with_prices(prices).expected_saving(probability)
    return float(policy.probability_that_saves(saving))


def place(policy: Policy, at: Instant) -> tuple[date, int]:
    """The first day on which an alert can be called, and how far into that day it comes.

    With calling hours, a day is taken to end when the call centre closes.
    """
    day = local_day(first_call(policy, at), policy.timezone)
    period = counted_on(policy, day)
    return day, max(at - period.end + DAY, 0) if policy.calling_hours else at - period.start


def counted_on(policy: Policy, day: date) -> Period:
    """When the alerts that count on this day are raised."""
    whole = Period.of_days(day, day, policy.timezone)
    if not (hours := policy.hours):
        return whole
    start, end = (min(at, hours.last_shift(at - 1).closes) for at in (whole.start, whole.end))
    return Period(start, end)
