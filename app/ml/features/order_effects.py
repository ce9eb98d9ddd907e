"""What an order's own fields say in normal times: how long it takes, and how often it is late.

Each answer is a sum of shrunk effects, one for every category and a broken line for every number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from app.ml.data.plain import Floats, Hashes, Ints, Mask, Plain
from app.ml.features.encoding import Encoded, Keys, look_up
from app.ml.features.regression import Design

DURATION, SPREAD, RISK = range(3)
"""Columns of an order's effects: usual log duration, its usual error, and log odds of lateness."""

_KNOTS = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 1]
# How many orders' worth of "no effect" each effect starts from. Noisier targets need more.
_PENALTY = {DURATION: 30.0, SPREAD: 600.0, RISK: 20.0}
_RISK_ROUNDS = 3
_WEAKEST = 100
"""The penalty that a family of effects tends to when the orders say nothing about it."""
_LEAST_SPREAD = 0.3
_NO_FLOOR = -1e9
_SLICE = 16_384


class Ramps(Plain):
    """Each rises from 0 to 1 between two quantiles of a number, so that nothing extrapolates."""

    column: Ints
    start: Floats
    width: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> "Ramps":
        knots = [np.unique(np.quantile(values, _KNOTS, method="nearest")) for values in numbers.T]
        return cls(
            column=np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots]),
            start=np.concatenate([[], *(each[:-1] for each in knots)]),
            width=np.concatenate([[], *(np.diff(each) for each in knots)]),
        )

    def of(self, numbers: Floats) -> Floats:
        ramps = numbers.take(self.column, axis=1)
        ramps -= self.start
        ramps /= self.width
        return ramps.clip(0.0, 1.0, out=ramps)


class OrderEffects(Plain):
    keys: Keys
    hashes: Hashes
    effects: Floats
    ramps: Ramps
    slopes: Floats
    intercept: Floats
    floor: Floats

    def predict(self, orders: Encoded) -> Floats:
        if len(orders.window) > _SLICE:
            starts = range(0, len(orders.window), _SLICE)
            return np.concatenate([self.predict(orders[at : at + _SLICE]) for at in starts])
        # einsum, unlike a matrix product, starts no threads and adds alike in any batch.
        total: Floats = np.einsum("nr,tr->nt", self.ramps.of(orders.numbers), self.slopes)
        total += self.effects_of(orders).sum(axis=0)
        total += self.intercept
        return np.maximum(total, self.floor, out=total)

    def beside(self, other: "OrderEffects") -> "OrderEffects":
        """The columns of both, which must come from one fitter."""
        return self.model_copy(
            update={
                "effects": np.hstack([self.effects, other.effects]),
                "slopes": np.vstack([self.slopes, other.slopes]),
                "intercept": np.append(self.intercept, other.intercept),
                "floor": np.append(self.floor, other.floor),
            }
        )

    def effects_of(self, orders: Encoded) -> Floats:
        """By key, order and column."""
        return look_up(self.hashes, self.effects, self.keys.of(orders.parts).T)


@dataclass(frozen=True)
class Targets:
    log_duration: Floats | None
    late: Floats
    period: Ints
    """Each period has an effect of its own, so that a bad week is not blamed on its sellers."""


@dataclass(frozen=True)
class _Regression:
    target: Floats
    sample_weight: Floats
    penalty: Floats


class OrderEffectsFitter:
    """Fits order effects to parts of the same orders."""

    def __init__(self, orders: Encoded, keys: Keys, targets: Targets) -> None:
        self._keys, self._targets = keys, targets
        self._ramps = ramps = Ramps.fit(orders.numbers)
        count, numbers = orders.numbers.shape
        # A straight line for each number, so that its ramps need only bend it.
        rise = ramps.width / orders.numbers.std(axis=0)[ramps.column]
        lines = rise[:, None] * (ramps.column[:, None] == np.arange(numbers))
        self._to_slopes = np.hstack([np.eye(len(rise)), lines])
        dense = ramps.of(orders.numbers).astype(np.float32)
        self._centre = dense.mean(axis=0, dtype=float)
        dense -= self._centre.astype(np.float32)

        hashes = keys.of(orders.parts)
        self._hashes, first, codes = np.unique(hashes, return_index=True, return_inverse=True)
        periods = np.unique(targets.period, return_inverse=True)[1]
        cells = np.column_stack([codes.reshape(hashes.shape), periods + len(self._hashes)])
        starts = np.arange(count + 1) * cells.shape[1]
        one_hot = sparse.csr_array((np.ones(cells.size), cells.ravel(), starts))
        self._design = Design(dense @ self._to_slopes.astype(np.float32), one_hot)
        families = (
            ramps.column,
            np.zeros(numbers),
            first % hashes.shape[1],
            np.zeros(periods.max() + 1),
        )
        self._family = np.unique(
            np.concatenate([family * 4 + kind for kind, family in enumerate(families)]),
            return_inverse=True,
        )[1]

    def fit(self, rows: Mask, columns: Sequence[int], error: Floats | None = None) -> OrderEffects:
        """`error` is each order's distance from its usual log duration, which the spread learns."""
        tasks = {c: self._risk if c == RISK else self._plain(c, error) for c in columns}
        floor = np.array([_NO_FLOOR, 1e-3, _NO_FLOOR])
        if error is not None:
            floor[SPREAD] = max(floor[SPREAD], _LEAST_SPREAD * error.mean())
        return self._solve({column: (rows, task) for column, task in tasks.items()}, floor)

    def durations(self, log_durations: Floats, rows: Mask) -> OrderEffects:
        """One column for each leg. Both arguments have shape (orders, legs)."""
        return self._of_legs(DURATION, log_durations, rows, np.full(rows.shape[1], _NO_FLOOR))

    def spreads(self, errors: Floats, rows: Mask) -> OrderEffects:
        mean = (errors * rows).sum(axis=0) / rows.sum(axis=0).clip(1)
        return self._of_legs(SPREAD, errors, rows, np.maximum(2 * _LEAST_SPREAD * mean, 1e-2))

    def _of_legs(self, kind: int, targets: Floats, rows: Mask, floor: Floats) -> OrderEffects:
        penalty = np.full(len(self._family), _PENALTY[kind])
        tasks = {
            leg: (used, _Regression(targets[:, leg], used.astype(float), penalty))
            for leg, used in enumerate(rows.T)
            if used.any()
        }
        return self._solve(tasks, floor)

    def _solve(self, tasks: dict[int, tuple[Mask, _Regression]], floor: Floats) -> OrderEffects:
        known, width = len(self._hashes), len(floor)
        slopes, effects = np.zeros((width, len(self._centre))), np.zeros((known + 1, width))
        intercept = np.zeros(width)
        for column, (rows, task) in tasks.items():
            design = self._design[rows]
            frequency = design.one_hot.sum(axis=0)[:known] / rows.sum()
            mean = np.average(task.target, weights=task.sample_weight)
            weights = design.ridge(task.target[rows] - mean, task.sample_weight[rows], task.penalty)
            dense, one_hot = np.split(weights, [design.dense.shape[1]])
            slopes[column], effects[:-1, column] = self._to_slopes @ dense, one_hot[:known]
            average = slopes[column] @ self._centre + effects[:-1, column] @ frequency
            intercept[column] = mean - average
        return OrderEffects(
            keys=self._keys,
            hashes=self._hashes,
            effects=effects,
            ramps=self._ramps,
            slopes=slopes,
            intercept=intercept,
            floor=floor,
        )

    def _plain(self, column: int, error: Floats | None) -> _Regression:
        target = error if column == SPREAD else self._targets.log_duration
        assert target is not None
        return _Regression(
            target, np.ones(len(target)), np.full(len(self._family), _PENALTY[column])
        )

    @cached_property
    def _risk(self) -> _Regression:
        """Logistic regression as weighted least squares, near its solution.

        Each family of effects is shrunk by as much as its own scatter suggests (MacKay's rule).
        """
        late, family = self._targets.late, self._family
        log_odds = np.full(len(late), logit(np.clip(late.mean(), 1e-3, 1 - 1e-3)))
        penalty = np.full(len(family), _PENALTY[RISK])
        for _ in range(_RISK_ROUNDS):
            task = _linearised(late, log_odds, penalty)
            mean = np.average(task.target, weights=task.sample_weight)
            weights = self._design.ridge(task.target - mean, task.sample_weight, penalty)
            log_odds = mean + self._design.times(weights)
            information = self._design.information(task.sample_weight)
            learnt = np.bincount(family, information / (information + penalty))
            penalty = ((learnt + 1) / (np.bincount(family, weights**2) + 1 / _WEAKEST))[family]
        return _linearised(late, log_odds, penalty)


def _linearised(late: Floats, log_odds: Floats, penalty: Floats) -> _Regression:
    chance = expit(log_odds)
    sample_weight = np.maximum(chance * (1 - chance), 0.01)
    return _Regression(log_odds + (late - chance) / sample_weight, sample_weight, penalty)
