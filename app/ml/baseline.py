"""What an order's own fields say in normal times: how long it takes, and how often it is late.

Each answer is a sum of shrunk effects, one for every category and a broken line for every number.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app.ml.encoding import Encoded, Keys, look_up
from app.ml.plain import Floats, Hashes, Ints, Mask, Plain
from app.ml.regression import ridge

DURATION, SPREAD, RISK = range(3)
"""The columns of a baseline: usual log duration, its usual error, and the late rate."""

_KNOTS = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 1]
# How many orders' worth of "no effect" each effect starts from. Noisier answers need more.
_PENALTY = {DURATION: 30, SPREAD: 600, RISK: 400}
_LEAST_SPREAD = 0.3
_SLICE = 65_536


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


class Baseline(Plain):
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

    def effects_of(self, orders: Encoded) -> Floats:
        """By key, order and column."""
        return look_up(self.hashes, self.effects, self.keys.of(orders.parts).T)


@dataclass(frozen=True)
class Targets:
    log_duration: Floats | None
    late: Floats
    period: Ints
    """Each period has an effect of its own, so that a bad week is not blamed on its sellers."""


class BaselineFitter:
    """Fits baselines to parts of the same orders."""

    def __init__(self, orders: Encoded, keys: Keys, targets: Targets) -> None:
        self._keys, self._targets = keys, targets
        self._ramps = Ramps.fit(orders.numbers)
        dense = self._ramps.of(orders.numbers)
        self._centre = dense.mean(axis=0)
        self._dense = (dense - self._centre).astype(np.float32)
        hashes = keys.of(orders.parts)
        self._hashes, codes = np.unique(hashes, return_inverse=True)
        periods = np.unique(targets.period, return_inverse=True)[1] + len(self._hashes)
        cells = np.column_stack([codes.reshape(hashes.shape), periods]).astype(np.int32)
        starts = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32)
        self._one_hot = sparse.csr_array((np.ones(cells.size), cells.ravel(), starts))

    def fit(self, rows: Mask, error: Floats | None = None) -> Baseline:
        """`error` is each order's distance from its usual log duration, which the spread learns."""
        targets = {DURATION: self._targets.log_duration, SPREAD: error, RISK: self._targets.late}
        dense, one_hot = self._dense[rows], self._one_hot[rows]
        split, known = dense.shape[1], len(self._hashes)
        frequency = one_hot.sum(axis=0)[:known] / len(dense)
        slopes, effects = np.zeros((3, split)), np.zeros((known + 1, 3))
        intercept, floor = np.zeros(3), np.array([-1e9, 1e-3, -1e9])
        for column, target in targets.items():
            if target is not None:
                mean = target.mean()
                weights = ridge(dense, one_hot, target[rows] - mean, _PENALTY[column])
                slopes[column], effects[:-1, column] = weights[:split], weights[split:][:known]
                average = slopes[column] @ self._centre + effects[:-1, column] @ frequency
                intercept[column] = mean - average
        if error is not None:
            floor[SPREAD] = max(floor[SPREAD], _LEAST_SPREAD * error.mean())
        return Baseline(
            keys=self._keys,
            hashes=self._hashes,
            effects=effects,
            ramps=self._ramps,
            slopes=slopes,
            intercept=intercept,
            floor=floor,
        )
