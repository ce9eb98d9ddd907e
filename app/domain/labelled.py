"""Orders whose outcomes are known, and what any set of alerts on them costs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.domain.costs import PRICES, Confusion, Costs
from app.domain.ranking import Ranking

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """It has decisions, scores or both. Every array has shape (n_orders,)."""

    costs: Costs
    y_true: Bools
    y_pred: Bools | None = None
    y_score: Floats | None = None
    y_open: Bools | None = None
    """Whether the order was still open at its decision time."""
    prices: Mapping[str, Floats] = field(default_factory=dict)
    """Each order's `cost_fp`, `cost_fn` and `cost_tp`, where they are not all those of `costs`."""
    can_alert: Bools | None = None
    """False where no threshold gives an alert, as for an order that the daily cap leaves out."""
    call_share: Floats | None = None
    """The order's chance of a call, if as many as possible were called at random."""
    cancelled: Bools | None = None
    """Cancelled after a call. Such an order is in no cell, but its alert is a needless call."""
    blocks: NDArray[np.intp] | None = None
    """From `intervals.blocks_of`, where the orders' times are known."""

    @cached_property
    def late(self) -> int:
        return int(np.count_nonzero(self.y_true))

    @cached_property
    def orders(self) -> int:
        return len(self.judged(self.y_true))

    def judged(self, values: NDArray[Any]) -> NDArray[Any]:
        """The values of the orders that are in the four cells."""
        return values if self.cancelled is None else values[~self.cancelled]

    def cells(self, alerted: Bools) -> Confusion:
        return Confusion.of(y_true=self.judged(self.y_true), y_pred=self.judged(alerted))

    def cost_of_each(self, alerted: Bools | Floats) -> Floats:
        """`alerted` may also hold chances, which gives expected costs."""
        fp, fn, tp = (self.prices.get(name, float(getattr(self.costs, name))) for name in PRICES)
        if not self.prices and alerted.dtype == np.bool_:
            cell = 2 * self.y_true.astype(np.uint8) + alerted.astype(np.uint8)
            return np.array([0, fp, fn, tp]).take(cell)
        return np.where(self.y_true, tp * alerted + fn * np.subtract(1.0, alerted), fp * alerted)

    def cost(self, alerted: Bools | Floats) -> float:
        if self._has_one_price and alerted.dtype == np.bool_:
            cells = self.cells(np.asarray(alerted, np.bool_))
            return float(self.costs.cost(tp=cells.tp, fp=cells.fp, fn=cells.fn))
        return float(self.cost_of_each(alerted).sum())

    def alerted_at(self, threshold: float) -> Bools:
        return self._alert_scores >= threshold

    def at(self, thresholds: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        """True positives, false positives and cost. It is quickest for thresholds that rise."""
        tp, fp = self.alert_ranking.alerts_at(thresholds)
        if self._has_one_price:
            return tp, fp, np.asarray(self.costs.cost(tp=tp, fp=fp, fn=self.late - tp), np.float64)
        scores, cost_by_cut = self._cost_by_cut
        return tp, fp, cost_by_cut[np.searchsorted(scores, thresholds)]

    @cached_property
    def ranking(self) -> Ranking:
        """For judging the scores themselves."""
        assert self.y_score is not None
        return Ranking(y_true=self.judged(self.y_true), y_score=self.judged(self.y_score))

    @cached_property
    def alert_ranking(self) -> Ranking:
        """For counting alerts."""
        if self.can_alert is None:
            return self.ranking
        return Ranking(y_true=self.judged(self.y_true), y_score=self.judged(self._alert_scores))

    @property
    def _has_one_price(self) -> bool:
        return not self.prices and self.cancelled is None

    @cached_property
    def _alert_scores(self) -> Floats:
        assert self.y_score is not None
        if self.can_alert is None:
            return self.y_score
        return np.where(self.can_alert, self.y_score, -1)

    @cached_property
    def _cost_by_cut(self) -> tuple[Floats, Floats]:
        """The sorted scores, and the cost of alerting on all but the lowest 0, 1, 2… of them."""
        order = np.argsort(self._alert_scores)
        everyone = np.ones(len(order), np.bool_)
        alerted, silent = (self.cost_of_each(which)[order] for which in (everyone, ~everyone))
        below, above = np.cumsum(silent), np.cumsum(alerted[::-1])[::-1]
        return self._alert_scores[order], np.append(0, below) + np.append(above, 0)
