"""Live conditions: how the recent orders of each seller, area or route are doing.

Every order has checkpoints: the times by which 10%, 30%, ... 97% of orders like it have arrived.
The share of orders that pass a checkpoint undelivered shows trouble long before promises are due.
It counts open and delivered orders alike, so it is not biased towards quick deliveries.
"""

from collections.abc import Callable, Iterator
from typing import Self, TypeAlias

import numpy as np

from app.domain.times import DAY, HOUR, MINUTE, Instant
from app.ml.data.plain import Floats, Hashes, Ints, Mask, Plain, Rows
from app.ml.features import snapshot
from app.ml.features.encoding import Keys
from app.ml.features.order_effects import DURATION, SPREAD
from app.ml.features.snapshot import Snapshot
from app.ml.features.tallies import Cells, Tally, TimeGrid, tally
from app.ml.features.timeline import Past, delay, from_log

Tables: TypeAlias = Callable[[Ints], tuple[Hashes, Rows]]
"""For sorted moments, some hashes and their rows, of shape (moments, hashes, conditions)."""

CHECKPOINTS = np.array([0.1, 0.3, 0.5, 0.75, 0.9, 0.97])
_MEDIAN = 2
_LATE, _DELAY = len(CHECKPOINTS), len(CHECKPOINTS) + 1

_STEPS = [n * MINUTE for n in (5, 10, 15, 30)] + [n * HOUR for n in (1, 2, 3, 6, 12, 24)]
_WINDOWS = (1, 2.3, 6)
"""In typical durations: hours for same-day work, weeks for parcels."""
_JUST_NOW = 0.4
_PRIOR_ORDERS = 7
_SLOWDOWN = 2.2
"""The log odds of lateness that a share of one at each checkpoint is believed to add."""
_MISSED_BY_CHANCE = 10
TIGHTNESS_UNITS = 16
_FEWEST_TO_QUOTE = 5
_FEWEST_ORDERS = 20
_SNAPSHOTS_AT_ONCE = 32


class ConditionsPlan(Plain):
    """When snapshots are made, and from what. Times are in microseconds."""

    step: int
    windows: list[int]
    patience: int
    """The age past which a snapshot misleads more than it helps."""
    fields: list[str]

    @classmethod
    def for_duration(cls, typical: float, fields: list[str]) -> Self:
        step = max(step for step in _STEPS if step <= max(typical / 20, _STEPS[0]))
        typical = max(typical, 2 * step)
        spans = [typical * multiple for multiple in _WINDOWS]
        if (lasting := min(14 * DAY, 100 * typical)) > 2 * spans[-1]:
            spans.append(lasting)
        windows = [round(span / step) * step for span in spans]
        return cls(step=step, windows=windows, patience=int(step + typical), fields=fields)

    @property
    def lookback(self) -> int:
        return self.windows[-1]

    def as_of(self, ordered_at: Instant, watermark: Instant | None) -> Instant | None:
        """The moment whose snapshot an order uses; None when outcomes are too old to help."""
        if watermark is None:
            return None
        moment = min(ordered_at, watermark) // self.step * self.step
        return moment if ordered_at - moment <= self.patience else None


class Conditions(Plain):
    plan: ConditionsPlan
    keys: Keys
    typical: float
    """The median duration."""
    checkpoints: Floats
    """In spreads above an order's usual log duration."""
    norms: Floats
    """Each measure's mean in training: the checkpoints, then lateness, delay and tightness.

    A model uses only the measures that it has norms for.
    """
    orders_in_lookback: int
    longest_silence: float = 1
    weights: Floats = np.empty(0)
    """By key and measurement: the effect on the log odds of lateness."""

    @property
    def usual_late_share(self) -> float:
        return float(self.norms[_LATE])

    def prior_weights(self) -> Floats:
        """By key and measurement, what to believe where the history has no evidence.

        A steady history cannot show what a lasting slowdown does, but it plainly raises the risk.
        """
        weights = np.zeros((len(self.keys.members), len(self.plan.windows) + 1, len(self.norms)))
        weights[0, -2, : len(CHECKPOINTS)] = _SLOWDOWN
        return weights.reshape(len(weights), -1)

    def at(self, past: Past, as_of: Ints, hashes: Hashes) -> Rows:
        """The conditions of orders with these moments and hashes, key after key in each row."""
        return np.hstack([shown for _, shown in self.measure(past, as_of, hashes)])

    def measure(self, past: Past, as_of: Ints, hashes: Hashes) -> Iterator[tuple[Rows, Rows]]:
        """For each key, these orders' measurements and the conditions that sum them up."""
        grid = TimeGrid(as_of)
        tallies = self._tallies(past, grid)
        ranks = grid.times.searchsorted(as_of)
        for key, wanted in enumerate(hashes.T):
            cells = Cells(past.hashes[:, key], wanted, ranks, len(grid.times))
            yield self._summary(key, cells, tallies)

    def snapshots(self, past: Past, as_of: Ints, further: Tables | None) -> list[Snapshot]:
        """`further` gives other rows that the snapshots should carry."""
        wanted = np.unique(as_of[self.known(past, as_of)])
        made: dict[Instant, Snapshot] = {}
        for start in range(0, len(wanted), _SNAPSHOTS_AT_ONCE):
            moments = wanted[start : start + _SNAPSHOTS_AT_ONCE]
            parts = [*self._tables(past, moments), *([further(moments)] if further else [])]
            hashes = np.concatenate([hashes for hashes, _ in parts])
            order = hashes.argsort()
            tables = np.concatenate([table for _, table in parts], axis=1)[:, order]
            for moment, table in zip(moments.tolist(), tables, strict=True):
                telling = table.any(axis=1)
                made[moment] = Snapshot.of(hashes[order][telling], table[telling])
        return [made.get(moment) or Snapshot.unknown() for moment in as_of.tolist()]

    def _tables(self, past: Past, moments: Ints) -> Iterator[tuple[Hashes, Rows]]:
        past = past.between(moments[0] - self.plan.lookback, moments[-1])
        tallies = self._tallies(past, TimeGrid(moments))
        for key, hashes in enumerate(past.hashes.T):
            seen, cells = Cells.of_every_value(hashes, len(moments))
            yield seen, self._summary(key, cells, tallies)[1].reshape(len(moments), len(seen), -1)

    def silence(self, past: Past, as_of: Ints) -> Floats:
        """The share of recent orders that should have arrived since the last one did.

        Infinite where there are too few orders to judge by.
        """
        line, reach = past.timeline, self.plan.lookback // 2
        arrivals = np.sort((line.ordered_at + line.duration)[line.duration <= reach])
        latest = np.append(-np.inf, arrivals)[arrivals.searchsorted(as_of)]
        usual = self._checkpoint(past.effects, _MEDIAN)
        expected = np.sort((line.ordered_at + usual)[usual <= reach])
        missed = expected.searchsorted(as_of) - expected.searchsorted(latest.clip(as_of - reach))
        placed = line.ordered_at.searchsorted
        recent = placed(as_of) - placed(as_of - self.plan.lookback)
        share = np.where(missed > _MISSED_BY_CHANCE, missed / recent.clip(1), 0)
        return np.where(recent < _FEWEST_ORDERS, np.inf, share)

    def silence_to_allow(self, seen: Floats) -> float:
        """A little more than weekends and holidays caused, but never a whole typical duration."""
        usual = np.quantile(np.append(seen[np.isfinite(seen)], 0), 0.999)
        return min(1.25 * float(usual), self.typical / self.plan.lookback)

    def known(self, past: Past, as_of: Ints) -> Mask:
        """False while the feed of outcomes is silent, which makes every order look overdue."""
        return self.silence(past, as_of) <= self.longest_silence

    def _checkpoint(self, effects: Floats, which: int) -> Floats:
        usual = effects[:, DURATION] + effects[:, SPREAD] * self.checkpoints[which]
        return from_log(usual, self.typical)

    def _tallies(self, past: Past, grid: TimeGrid) -> list[Tally]:
        """Each measure, in each window and as of just now. Then the open and the overdue."""
        line = past.timeline

        def rank(elapsed: Floats | float) -> Ints:
            return grid.rank(line.ordered_at + elapsed)

        deadlines = [self._checkpoint(past.effects, which) for which in range(len(CHECKPOINTS))]
        measures: list[tuple[Floats, Floats | Mask]] = [
            (np.where(deadline <= line.watched, deadline, np.inf), line.duration > deadline)
            for deadline in (*deadlines, line.window)
        ]
        measures.append((line.duration, delay(line, self.typical)))
        ends = [rank(window) for window in self.plan.windows]
        # An order long past its promise is lost, and says nothing about today.
        closed = np.minimum(np.minimum(line.duration, line.watched), 2 * line.window)
        closes, every = rank(closed).clip(max=ends[-1]), np.ones(len(closed))

        def fades(when: Floats | int) -> Ints:
            return rank(when + _JUST_NOW * self.typical).clip(max=ends[-1])

        tallies = [tally(rank(when), [*ends, fades(when)], value) for when, value in measures]
        # A business often lengthens its promises when it expects trouble, before orders show it.
        until = [np.minimum(end, rank(line.watched)) for end in (*ends, fades(0))]
        tallies.append(tally(rank(0), until, np.rint(TIGHTNESS_UNITS * past.tightness)))
        return [
            *tallies[: len(self.norms)],
            tally(rank(0), [closes], every),
            tally(rank(line.window), [closes], every),
        ]

    def _summary(self, key: int, cells: Cells, tallies: list[Tally]) -> tuple[Rows, Rows]:
        opened, overdue = (cells.sums(each)[1][0] for each in tallies[-2:])
        shown = np.zeros((snapshot.CONDITIONS, len(opened)))
        shown[snapshot.OVERDUE] = _share(overdue, opened)
        by_window = np.empty((len(self.plan.windows) + 1, len(self.norms), len(opened)), np.float32)
        for measure, each in enumerate(tallies[:-2]):
            total, count = cells.sums(each)
            by_window[:, measure] = (total - self.norms[measure] * count) / (count + _PRIOR_ORDERS)
            if measure == _MEDIAN:
                shown[snapshot.SLOW] = _share(total[1], count[1])
            elif measure == _LATE:
                shown[snapshot.LATE] = _share(total[2], count[2])
        measurements = by_window.reshape(by_window.shape[0] * len(self.norms), -1)
        if self.weights.size:
            for weight, measurement in zip(self.weights[key], measurements, strict=True):
                shown[snapshot.PRESSURE] += weight * measurement
        shown[snapshot.RECENT_DELAY], shown[snapshot.LATEST_DELAY] = by_window[[0, -1], _DELAY]
        return measurements.T[cells.of_wanted], shown.T.astype(np.float32)[cells.of_wanted]


def _share(part: Floats, whole: Floats) -> Floats:
    return np.where(whole >= _FEWEST_TO_QUOTE, part / whole.clip(1), 0)
