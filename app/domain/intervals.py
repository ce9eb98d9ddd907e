"""95% intervals."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Interval: TypeAlias = tuple[float, float]

Z = 1.959964


def of_share(hits: int, total: int) -> Interval | None:
    """Wilson's interval, which stays honest for few orders and for shares near 0 or 1."""
    if not total:
        return None
    centre = (hits + Z**2 / 2) / (total + Z**2)
    reach = Z * math.sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    return (centre - reach if hits else 0.0), (centre + reach if hits < total else 1.0)


def of_difference(first: tuple[int, int], second: tuple[int, int]) -> Interval | None:
    """Newcombe's interval for the first share less the second, each given as (hits, total)."""
    around_a, around_b = of_share(*first), of_share(*second)
    if not around_a or not around_b:
        return None
    a, b = first[0] / first[1], second[0] / second[1]
    return (
        a - b - math.hypot(a - around_a[0], around_b[1] - b),
        a - b + math.hypot(around_a[1] - a, b - around_b[0]),
    )


def of_total(total: float, variance: float) -> Interval:
    """The normal interval for a sum that cannot be negative."""
    reach = Z * math.sqrt(max(variance, 0))
    return max(total - reach, 0), total + reach


def standard_errors_above_zero(daily: NDArray[np.float64]) -> float:
    """How surely a daily figure is positive. A day is the unit, as its orders share its luck."""
    if len(daily) < 2:
        return 0
    return float(daily.mean() / max(daily.std(ddof=1) / math.sqrt(len(daily)), 1e-12))
