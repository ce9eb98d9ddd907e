"""What would have happened to alerted orders, had nobody acted.

An alert can rescue an order, which then looks as if it had been safe. Orders that were left alone
show how true the probabilities given at checkout were; the late orders that are missing among the
alerted ones are the rescued. A control group measures that directly. Without one it rests on
extending the calibration from below the threshold, and the range is wider.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

from app.domain.intervals import Z
from app.ml.data.history import History
from app.ml.data.plain import Floats, Mask
from app.ml.features.regression import logistic

# How far the given log odds may be off: in level, in slope, and in slope above the threshold.
_DOUBT = np.array([1.0, 0.3, 0.15])
_STAGES = (("_later_probability", "_alerted_later"), ("_probability", "_alerted"))


class Untouched(NamedTuple):
    """For each order, the probability that it would have been late; NaN where it has no label."""

    estimate: Floats
    low: Floats
    high: Floats


def untouched_labels(history: History) -> Untouched:
    labels = history.labels().cast(pl.Float64).to_numpy()
    if not history.from_database:
        return Untouched(labels, labels, labels)
    ranges = Untouched(labels, labels, labels)
    # The watcher's alerts come second, so they are undone first.
    for probability, alerted in _STAGES:
        given = history.frame[probability].cast(pl.Float64).to_numpy()
        helped = history.frame[alerted].fill_null(False).to_numpy()
        ends = zip(ranges, (0, -Z, Z), strict=True)
        ranges = Untouched(*(_corrected(each, given, helped, z) for each, z in ends))
    return ranges


def _corrected(labels: Floats, given: Floats, helped: Mask, z: float) -> Floats:
    """Spreads the missing late orders, `z` standard errors high, over the helped on-time ones."""
    decided = ~np.isnan(labels) & ~np.isnan(given)
    if not (alerted := decided & helped).any():
        return labels
    risk, error = _risk(given, labels, alerted=alerted, left_alone=decided & ~alerted)
    late, expected = labels[alerted], risk.sum() + z * error
    rescued = np.clip(1 - late.sum() / max(expected, 1e-9), 0, 1)
    chance = risk * rescued / (1 - risk * (1 - rescued))
    chance *= max(expected - late.sum(), 0) / max(chance @ (1 - late), 1e-9)
    result = labels.copy()
    result[alerted] = np.minimum(late + (1 - late) * chance, 1)
    return result


def _risk(
    given: Floats, labels: Floats, *, alerted: Mask, left_alone: Mask
) -> tuple[Floats, float]:
    """The alerted orders' recalibrated risk, and the standard error of how many would be late."""
    log_odds = logit(given.clip(1e-4, 1 - 1e-4))
    above = log_odds - np.quantile(log_odds[alerted], 0.01)
    design = np.column_stack([np.ones(len(above)), above, above.clip(0)])
    weights, precision = logistic(
        design[left_alone],
        y_true=labels[left_alone],
        penalty=_DOUBT**-2,
        offset=log_odds[left_alone],
    )
    risk = expit(log_odds[alerted] + design[alerted] @ weights)
    variance = risk * (1 - risk)
    gradient = variance @ design[alerted]
    return risk, float(np.sqrt(gradient @ np.linalg.solve(precision, gradient) + variance.sum()))
