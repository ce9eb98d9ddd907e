"""What a labelled batch costs: as it was decided, at other thresholds, and with no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from app.domain import intervals
from app.domain.costs import Confusion, Costs
from app.domain.intervals import Interval
from app.domain.ranking import CalibrationBin, Ranking


class Row(BaseModel):
    """A ratio with nothing under the line is null."""

    threshold: float | None = Field(description="Null where no one threshold made the decisions")
    confusion: Confusion
    alerts: int
    alerts_per_day: float | None
    precision: float | None = Field(description="Of the orders alerted, the share that was late")
    recall: float | None = Field(description="Of the late orders, the share that was alerted")
    f1: float | None
    accuracy: float | None
    cost: float
    saving: float | None = Field(description="Against the cheaper of the two baselines")


class Baselines(BaseModel):
    never_alert: Row
    always_alert: Row
    alert_all_open: Row | None = Field(
        default=None,
        exclude_if=lambda row: row is None,
        description="With a notice: alert on every order that is still open at its decision time",
    )

    @property
    def with_no_model(self) -> Row:
        """The row that `saving` is measured against."""
        return min(self.never_alert, self.always_alert, key=lambda row: row.cost)


class Intervals(BaseModel):
    """At 95%, taking orders as independent."""

    precision: Interval | None
    recall: Interval | None
    cost: Interval


class Evaluation(Row):
    orders: int = Field(description="Labelled orders")
    late: int
    pending: int = Field(description="Orders with no label yet, left out")
    cancelled: int = Field(default=0, description="Cancelled before their promise, left out")
    days: float | None
    max_alerts: int | None = Field(description="The capacity that applied to the whole batch")
    costs: Costs
    baselines: Baselines
    intervals: Intervals
    candidates: list[Row] = []
    recommended: Row | None = Field(default=None, description="The cheapest candidate that fits")
    optimum: Row | None = Field(
        default=None, description="The cheapest cut that fits; found on this batch, so optimistic"
    )
    best_f1: Row | None = None
    roc_auc: float | None = None
    average_precision: float | None = None
    brier: float | None = None
    calibration: list[CalibrationBin] = []
    warnings: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """Labelled orders that share one set of prices, with decisions, scores or both."""

    costs: Costs
    y_true: NDArray[np.bool_]
    y_pred: NDArray[np.bool_] | None = None
    y_score: NDArray[np.float64] | None = None
    y_open: NDArray[np.bool_] | None = None
    """Whether each order was still open at its decision time."""

    @cached_property
    def late(self) -> int:
        return int(np.count_nonzero(self.y_true))

    @cached_property
    def ranking(self) -> Ranking:
        assert self.y_score is not None
        return Ranking(y_true=self.y_true, y_score=self.y_score)

    def decided(self, threshold: float | None) -> tuple[int, int]:
        """True and false positives: of the decisions if there are any, else at the threshold."""
        if self.y_pred is not None:
            cells = Confusion.of(y_true=self.y_true, y_pred=self.y_pred)
            return cells.tp, cells.fp
        return self.alerts_at(threshold)

    def alerts_at(self, threshold: float | None) -> tuple[int, int]:
        tp, fp = self.ranking.alerts_at(np.array([threshold], dtype=np.float64))
        return int(tp[0]), int(fp[0])

    def cost(self, tp: Any, fp: Any) -> Any:
        return self.costs.cost(tp=tp, fp=fp, fn=self.late - tp)

    def sum_of_squared_costs(self, tp: int, fp: int) -> float:
        prices = self.costs
        return (
            prices.cost_tp**2 * tp + prices.cost_fp**2 * fp + prices.cost_fn**2 * (self.late - tp)
        )


def evaluate(
    parts: Sequence[Labelled],
    *,
    threshold: float | None,
    candidates: Sequence[float] = (),
    days: float | None = None,
    max_alerts: int | None = None,
    pending: int = 0,
) -> Evaluation:
    """A batch has several parts where prices changed within it. The last one's are reported."""
    batch = _Batch(parts, days)
    decided = [part.decided(threshold) for part in parts]
    top = batch.row(threshold, decided)
    squares = sum(p.sum_of_squared_costs(*d) for p, d in zip(parts, decided, strict=True))
    cells = [Confusion.of(y_true=p.y_true, y_pred=p.y_open) for p in parts if p.y_open is not None]
    all_open = [(each.tp, each.fp) for each in cells]
    scored = all(part.y_score is not None for part in parts)
    return Evaluation(
        **dict(top),
        **(batch.compare_thresholds(candidates, max_alerts) if scored else {}),
        orders=batch.orders,
        late=batch.late,
        pending=pending,
        days=days,
        max_alerts=max_alerts,
        costs=parts[-1].costs,
        baselines=Baselines(
            never_alert=batch.row(None, batch.never),
            always_alert=batch.row(0, batch.always),
            alert_all_open=batch.row(None, all_open) if all_open else None,
        ),
        intervals=Intervals(
            precision=intervals.of_share(top.confusion.tp, top.alerts),
            recall=intervals.of_share(top.confusion.tp, batch.late),
            cost=intervals.of_total(top.cost, squares - top.cost**2 / max(batch.orders, 1)),
        ),
    )


class _Batch:
    """The parts taken together. `alerts` is always each part's true and false positives."""

    def __init__(self, parts: Sequence[Labelled], days: float | None) -> None:
        self.parts = parts
        self.days = days
        self.orders = sum(len(part.y_true) for part in parts)
        self.late = sum(part.late for part in parts)
        self.never = [(0, 0) for _ in parts]
        self.always = [(part.late, len(part.y_true) - part.late) for part in parts]
        self.cost_with_no_model = min(self.cost(self.never), self.cost(self.always))

    def cost(self, alerts: Sequence[tuple[Any, Any]]) -> Any:
        return sum(part.cost(*cells) for part, cells in zip(self.parts, alerts, strict=True))

    def row(self, threshold: float | None, alerts: Sequence[tuple[int, int]]) -> Row:
        tp, fp = map(sum, zip(*alerts, strict=True))
        fn, tn = self.late - tp, self.orders - self.late - fp
        cost = self.cost(alerts)
        relative_cost = ratio(cost, self.cost_with_no_model)
        return Row(
            threshold=threshold,
            confusion=Confusion(tp=tp, fp=fp, fn=fn, tn=tn),
            alerts=tp + fp,
            alerts_per_day=ratio(tp + fp, self.days),
            precision=ratio(tp, tp + fp),
            recall=ratio(tp, self.late),
            f1=ratio(2 * tp, 2 * tp + fp + fn),
            accuracy=ratio(tp + tn, self.orders),
            cost=cost,
            saving=None if relative_cost is None else 1 - relative_cost,
        )

    def row_at(self, threshold: float) -> Row:
        return self.row(threshold, [part.alerts_at(threshold) for part in self.parts])

    def compare_thresholds(
        self, candidates: Sequence[float], max_alerts: int | None
    ) -> dict[str, Any]:
        capacity = self.orders if max_alerts is None else max_alerts
        ranking = self._ranking()
        cuts = ranking.cuts()
        alerts = [part.ranking.alerts_at(cuts) for part in self.parts]
        tp, fp = np.sum(alerts, axis=0)
        cost = np.where(tp + fp <= capacity, self.cost(alerts), np.inf)
        f1 = 2 * tp / np.maximum(tp + fp + self.late, 1)
        rows = [self.row_at(candidate) for candidate in candidates]
        fitting = (row for row in rows if row.alerts <= capacity)
        # Of equals, the one that makes fewer calls wins: hence the search from the top.
        return {
            "candidates": rows,
            "recommended": min(fitting, key=lambda row: (row.cost, row.alerts), default=None),
            "optimum": self.row_at(cuts[::-1][cost[::-1].argmin()]),
            "best_f1": self.row_at(cuts[::-1][f1[::-1].argmax()]),
            "roc_auc": ranking.roc_auc(),
            "average_precision": ranking.average_precision(),
            "brier": ranking.brier(),
            "calibration": ranking.calibration(),
        }

    def _ranking(self) -> Ranking:
        if len(self.parts) == 1:
            return self.parts[0].ranking
        return Ranking(
            y_true=np.concatenate([part.y_true for part in self.parts]),
            y_score=np.concatenate([p.y_score for p in self.parts if p.y_score is not None]),
        )


def ratio(above: float, below: float | None) -> float | None:
    return above / below if below else None
