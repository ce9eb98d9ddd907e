"""95% intervals."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.domain.times import DAY

Interval: TypeAlias = tuple[float, float]
Share: TypeAlias = tuple[int, int]
"""Hits, and the total."""

Z = 1.959964

# Student's t for 2 to 15 blocks. SciPy has them too, but importing it would delay each worker.
_T = (
    12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157,
    2.228139, 2.200985, 2.178813, 2.160369, 2.144787,
)  # fmt: skip
MOST_BLOCKS = len(_T) + 1
_FEWEST_BLOCKS = 5


def of_share(hits: float, total: float) -> Interval | None:
    """Wilson's interval, which is also right for few orders and for shares near 0 or 1."""
    if not total:
        return None
    centre = (hits + Z**2 / 2) / (total + Z**2)
    reach = Z * math.sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    return (centre - reach if hits else 0.0), (centre + reach if hits < total else 1.0)


def of_share_in_blocks(hits: NDArray[np.bool_], blocks: NDArray[np.intp] | None) -> Interval | None:
    """Both arrays have shape (n_orders,). Orders that are alike in their block count as fewer."""
    count, total = int(np.count_nonzero(hits)), len(hits)
    if blocks is None or count in (0, total):
        return of_share(count, total)
    if_independent = Z * math.sqrt(count * (total - count) / total)
    design_effect = (margin_of_total(hits.astype(np.float64), blocks) / if_independent) ** 2
    return of_share(count / design_effect, total / design_effect)


def of_difference(first: Share, second: Share) -> Interval | None:
    """Newcombe's interval for the first share less the second."""
    around_a, around_b = of_share(*first), of_share(*second)
    if not around_a or not around_b:
        return None
    a, b = first[0] / first[1], second[0] / second[1]
    return (
        a - b - math.hypot(a - around_a[0], around_b[1] - b),
        a - b + math.hypot(around_a[1] - a, b - around_b[0]),
    )


def of_weighted_sum(parts: Sequence[tuple[float, float, Interval]]) -> Interval:
    """Each independent part is a weight, an estimate, and the estimate's interval."""
    total = sum(weight * estimate for weight, estimate, _ in parts)
    below = math.hypot(*(weight * (estimate - low) for weight, estimate, (low, _) in parts))
    above = math.hypot(*(weight * (high - estimate) for weight, estimate, (_, high) in parts))
    return total - below, total + above


def of_total(total: float, margin: float) -> Interval:
    """For a sum that cannot be negative."""
    return max(total - margin, 0), total + margin


def margin_of_total(values: NDArray[np.float64], blocks: NDArray[np.intp] | None) -> float:
    """Both arrays have shape (n_orders,). Blocks can only widen the margin."""
    if not len(values):
        return 0
    if_independent = Z * math.sqrt(len(values) * values.var())
    return max(if_independent, 0 if blocks is None else margin_between_blocks(values, blocks))


def margin_between_blocks(values: NDArray[np.float64], blocks: NDArray[np.intp]) -> float:
    """The margin of a sum, from how much its blocks differ. It is zero for a single block."""
    totals, sizes = np.bincount(blocks, values), np.bincount(blocks)
    if (count := int(np.count_nonzero(sizes))) < 2:
        return 0
    scatter = totals - sizes * values.mean()
    return _T[count - 2] * math.sqrt(scatter @ scatter * count / (count - 1))


def blocks_of(local_times: NDArray[np.int64], count: int | None = None) -> NDArray[np.intp]:
    """Each order's block: a run of whole days, or a part of the time where there are few days.

    Lateness comes in spells, so orders that are close in time are not independent. By default a
    longer period has both more blocks and longer ones, so that a block can hold a whole spell.
    """
    days = local_times // DAY
    days -= days.min()
    units = np.cumsum(np.bincount(days) > 0)[days] - 1
    if units.max() + 1 < _FEWEST_BLOCKS:
        units, count = np.unique(local_times, return_inverse=True)[1], _FEWEST_BLOCKS
    length = int(units.max()) + 1
    count = count or min(max(math.isqrt(length), _FEWEST_BLOCKS), MOST_BLOCKS)
    return np.asarray(units * count // length, np.intp)


def standard_errors_above_zero(daily: NDArray[np.float64]) -> float:
    """How surely a daily figure is positive. The orders of one day are not independent."""
    if len(daily) < 2:
        return 0
    return float(daily.mean() / max(daily.std(ddof=1) / math.sqrt(len(daily)), 1e-12))
