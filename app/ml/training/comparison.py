"""Which of two models would have cost less on the same orders."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from app.domain.costs import Costs
from app.domain.times import DAY, wall_clock
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.data.plain import Floats, Ints
from app.ml.training.rescue import untouched_labels

_MOST_BLOCKS = 15
_FEWEST_DAYS = 5


@dataclass(frozen=True)
class Comparison:
    orders: int
    cost_a: float
    cost_b: float
    difference: float
    """`cost_b - cost_a`."""
    interval: tuple[float, float]
    """95%, of the difference."""
    cheaper: Literal["a", "b"] | None
    """None where the data cannot tell."""


def compare(
    history: History, *, scores_a: Floats, scores_b: Floats, costs: Costs, threshold: float
) -> Comparison:
    """Scores are one an order of `history`. Costs are as if no alert had changed an outcome."""
    untouched = untouched_labels(history)
    labelled = ~np.isnan(untouched.estimate)
    if labelled.sum() < 2:
        raise BadInput("Comparing models needs orders whose promise has passed; there are too few.")

    def cost(scores: Floats, labels: Floats) -> Floats:
        alert, late = scores[labelled] >= threshold, labels[labelled]
        return np.asarray(costs.cost(tp=alert * late, fp=alert * (1 - late), fn=~alert * late))

    differences = [cost(scores_b, labels) - cost(scores_a, labels) for labels in untouched]
    totals = [float(each.sum()) for each in differences]
    margin = _margin(differences[0], _blocks(history, np.flatnonzero(labelled)))
    low, high = min(totals) - margin, max(totals) + margin
    return Comparison(
        orders=int(labelled.sum()),
        cost_a=float(cost(scores_a, untouched.estimate).sum()),
        cost_b=float(cost(scores_b, untouched.estimate).sum()),
        difference=totals[0],
        interval=(low, high),
        cheaper="b" if high < 0 else "a" if low > 0 else None,
    )


def _blocks(history: History, orders: Ints) -> Ints:
    """Runs of whole days, since a bad day is bad for many orders and often for the next day too."""
    units = np.arange(len(orders))
    if history.has("ordered_at"):
        local = wall_clock(history.frame["ordered_at"].to_numpy()[orders], history.timezone)
        days = np.unique(local // DAY, return_inverse=True)[1]
        units = days if days.max() + 1 >= _FEWEST_DAYS else units * _FEWEST_DAYS // len(units)
    blocks = units * _MOST_BLOCKS // (units.max() + 1)
    return np.unique(blocks, return_inverse=True)[1]


def _margin(differences: Floats, blocks: Ints) -> float:
    totals, sizes = np.bincount(blocks, differences), np.bincount(blocks)
    scatter = totals - sizes * differences.mean()
    count = len(totals)
    return float(stdtrit(count - 1, 0.975) * np.sqrt(scatter @ scatter * count / (count - 1)))
