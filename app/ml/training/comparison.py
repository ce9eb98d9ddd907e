"""Which of two models would have cost less on the same orders."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from app.domain import intervals
from app.domain.costs import PRICES, Costs, with_own_prices
from app.domain.times import wall_clock
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.data.plain import Floats, Ints
from app.ml.training.rescue import untouched_labels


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
    """The scores have shape (n_orders,). Costs are as if no alert had changed an outcome."""
    untouched = untouched_labels(history)
    labelled = ~np.isnan(untouched.estimate)
    if labelled.sum() < 2:
        raise BadInput("Comparing models needs orders whose promise has passed; there are too few.")

    orders = with_own_prices(history.frame.select("order_id", "^cost_(fp|fn|tp)$")).filter(labelled)
    own: Any = {name: orders[name].fill_null(getattr(costs, name)).to_numpy() for name in PRICES}
    prices = costs.with_prices(own)

    def cost(scores: Floats, labels: Floats) -> Floats:
        alert, late = scores[labelled] >= threshold, labels[labelled]
        return np.asarray(prices.cost(tp=alert * late, fp=alert * (1 - late), fn=~alert * late))

    differences = [cost(scores_b, labels) - cost(scores_a, labels) for labels in untouched]
    totals = [float(each.sum()) for each in differences]
    blocks = _blocks(history, np.flatnonzero(labelled))
    margin = intervals.margin_between_blocks(differences[0], blocks)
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
    """Runs of whole days. Orders with no times, or all of one time, are divided as they come."""
    placed = history.frame["ordered_at"].gather(orders)
    if placed.n_unique() < 2:
        return np.arange(len(orders)) * intervals.MOST_BLOCKS // len(orders)
    local = wall_clock(placed.to_numpy(), history.timezone)
    return intervals.blocks_of(local, intervals.MOST_BLOCKS)
