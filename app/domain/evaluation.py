"""What a labelled batch costs: as it was decided, at other thresholds, and with no model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from app.domain import intervals
from app.domain.costs import Confusion, Costs
from app.domain.hours import WeekCalls
from app.domain.intervals import Interval
from app.domain.labelled import Bools, Floats, Labelled
from app.domain.notes import Note
from app.domain.ranking import CalibrationBin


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
    saving: float | None = Field(description="Against cost_with_no_model")


class Baselines(BaseModel):
    never_alert: Row
    always_alert: Row
    alert_all_open: Row | None = Field(
        default=None,
        exclude_if=lambda row: row is None,
        description="With a notice: alert on every order that is still open at its decision time",
    )


class Intervals(BaseModel):
    """At 95%. Where the orders have times, these allow for lateness that comes in spells."""

    precision: Interval | None
    recall: Interval | None
    cost: Interval


class Evaluation(Row):
    orders: int = Field(description="Labelled orders")
    late: int
    pending: int = Field(description="Orders with no label yet, left out")
    cancelled: int = Field(default=0, description="Cancelled before their promise, left out")
    cancelled_after_call: int = Field(default=0, description="Of those. Their calls stay a cost")
    days: float | None
    max_alerts: int | None = Field(description="The capacity of the whole batch")
    daily_capacity: int | WeekCalls | None = Field(
        default=None, description="The cap that was applied day by day"
    )
    costs: Costs
    cost_with_no_model: float = Field(
        description="The cheaper of never alerting, and alerting on as many orders as possible"
    )
    cost_at_random: float | None = Field(
        description="Of alerting on as many as possible, at random. Null if that is all of them"
    )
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
    notes: list[Note] = Field(default=[], exclude=True)
    """The warnings, in a form that the console can translate."""

    def note(self, *notes: Note) -> None:
        self.notes = [*self.notes, *notes]
        self.warnings = [note.message for note in self.notes]


def evaluate(
    batch: Labelled,
    *,
    threshold: float | None,
    candidates: Sequence[float] = (),
    days: float | None = None,
    max_alerts: int | None = None,
    pending: int = 0,
) -> Evaluation:
    """The top row is of the batch's decisions if it has any, and otherwise at the threshold."""
    everyone = np.ones(len(batch.y_true), np.bool_)
    at_random = random_calls(batch, max_alerts)
    most_calls = batch.cost(everyone if at_random is None else at_random)
    rows = Rows(batch, days, min(batch.cost(~everyone), most_calls))
    alerted = decisions(batch, threshold)
    top = rows.of(alerted, threshold)
    return Evaluation(
        **dict(top),
        **({} if batch.y_score is None else _compare_thresholds(rows, candidates, max_alerts)),
        orders=batch.orders,
        late=batch.late,
        pending=pending,
        cancelled_after_call=len(everyone) - batch.orders,
        days=days,
        max_alerts=max_alerts,
        costs=batch.costs,
        cost_with_no_model=rows.cost_with_no_model,
        cost_at_random=None if at_random is None else most_calls,
        baselines=Baselines(
            never_alert=rows.of(~everyone),
            always_alert=rows.of(everyone, 0),
            alert_all_open=None if batch.y_open is None else rows.of(batch.y_open),
        ),
        intervals=_intervals(batch, alerted, top.cost),
    )


def decisions(batch: Labelled, threshold: float | None) -> Bools:
    if batch.y_pred is not None:
        return batch.y_pred
    assert threshold is not None
    return batch.alerted_at(threshold)


def random_calls(batch: Labelled, max_alerts: int | None) -> Floats | None:
    """Each order's chance of a call with no model. None if every order can be called."""
    if batch.call_share is None and max_alerts is None:
        return None
    share = np.ones(len(batch.y_true)) if batch.call_share is None else batch.call_share
    if max_alerts is not None and (calls := batch.judged(share).sum()) > max_alerts:
        share = share * (max_alerts / calls)
    return None if (share == 1).all() else share


class Rows:
    """Makes the rows of one batch."""

    def __init__(self, batch: Labelled, days: float | None, cost_with_no_model: float) -> None:
        self.batch = batch
        self.days = days
        self.cost_with_no_model = cost_with_no_model

    def of(self, alerted: Bools, threshold: float | None = None) -> Row:
        cells = self.batch.cells(alerted)
        return self._row(threshold, cells.tp, cells.fp, self.batch.cost(alerted))

    def at(self, thresholds: Sequence[float]) -> list[Row]:
        cuts = np.array(thresholds, np.float64)
        columns = (cuts, *self.batch.at(cuts))
        return [self._row(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]

    def _row(self, threshold: float | None, tp: int, fp: int, cost: float) -> Row:
        orders, late = self.batch.orders, self.batch.late
        fn, tn = late - tp, orders - late - fp
        return Row(
            threshold=threshold,
            confusion=Confusion(tp=tp, fp=fp, fn=fn, tn=tn),
            alerts=tp + fp,
            alerts_per_day=ratio(tp + fp, self.days),
            precision=ratio(tp, tp + fp),
            recall=ratio(tp, late),
            f1=ratio(2 * tp, 2 * tp + fp + fn),
            accuracy=ratio(tp + tn, orders),
            cost=cost,
            saving=saving(cost, self.cost_with_no_model),
        )


def _compare_thresholds(
    rows: Rows, candidates: Sequence[float], max_alerts: int | None
) -> dict[str, Any]:
    batch = rows.batch
    capacity = batch.orders if max_alerts is None else max_alerts
    rising = batch.alert_ranking.cuts()
    # From the highest cut down, so that of two equal ones, that with fewer calls wins.
    cuts, tp, fp, cost = (column[::-1] for column in (rising, *batch.at(rising)))
    cost = np.where(tp + fp <= capacity, cost, np.inf)
    f1 = 2 * tp / np.maximum(tp + fp + batch.late, 1)
    *listed, optimum, best_f1 = rows.at([*candidates, cuts[cost.argmin()], cuts[f1.argmax()]])
    fitting = (row for row in listed if row.alerts <= capacity)
    return {
        "candidates": listed,
        "recommended": min(fitting, key=lambda row: (row.cost, row.alerts), default=None),
        "optimum": optimum,
        "best_f1": best_f1,
        "roc_auc": batch.ranking.roc_auc(),
        "average_precision": batch.ranking.average_precision(),
        "brier": batch.ranking.brier(),
        "calibration": batch.ranking.calibration(),
    }


def _intervals(batch: Labelled, alerted: Bools, cost: float) -> Intervals:
    def of_share(hits: Bools, among: Bools) -> Interval | None:
        chosen = np.flatnonzero(among)
        blocks = None if batch.blocks is None else batch.blocks[chosen]
        return intervals.of_share_in_blocks(hits[chosen], blocks)

    in_cells = alerted if batch.cancelled is None else alerted & ~batch.cancelled
    margin = intervals.margin_of_total(batch.cost_of_each(alerted), batch.blocks)
    return Intervals(
        precision=of_share(batch.y_true, in_cells),
        recall=of_share(alerted, batch.y_true),
        cost=intervals.of_total(cost, margin),
    )


def saving(cost: float, cost_with_no_model: float) -> float | None:
    return 1 - cost / cost_with_no_model if cost_with_no_model else None


def ratio(above: float, below: float | None) -> float | None:
    return above / below if below else None
