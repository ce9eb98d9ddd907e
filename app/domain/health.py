"""What the monitor says."""

import math
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from app.domain import intervals
from app.domain.costs import Costs
from app.domain.intervals import Interval
from app.domain.times import Timestamp

State: TypeAlias = Literal["ok", "warning", "failing"]


class Finding(BaseModel):
    code: str
    field: str | None = None
    message: str
    severity: Literal["warning", "failing"] = "warning"


class Estimate(BaseModel):
    value: float
    interval: Interval


class Expected(BaseModel):
    """The four cells and the cost that the orders still pending should come to."""

    orders: int
    tp: Estimate
    fp: Estimate
    fn: Estimate
    tn: Estimate
    cost: Estimate
    assumption: str = (
        "The probabilities are still calibrated, alerts change no outcome, and orders are late "
        "independently. One storm makes many late at once, so the real range is wider."
    )

    @classmethod
    def of(cls, *, y_score: NDArray[np.float64], y_pred: NDArray[np.bool_], costs: Costs) -> Self:
        def estimate(value: float, variance: float) -> Estimate:
            return Estimate(value=value, interval=intervals.of_total(value, variance))

        alerted, silent = y_score[y_pred], y_score[~y_pred]
        tp, fn = math.fsum(alerted), math.fsum(silent)
        fp, tn = len(alerted) - tp, len(silent) - fn
        doubt, silent_doubt = float(alerted @ (1 - alerted)), float(silent @ (1 - silent))
        return cls(
            orders=len(y_score),
            tp=estimate(tp, doubt),
            fp=estimate(fp, doubt),
            fn=estimate(fn, silent_doubt),
            tn=estimate(tn, silent_doubt),
            cost=estimate(
                costs.cost(tp=tp, fp=fp, fn=fn),
                (costs.cost_fp - costs.cost_tp) ** 2 * doubt + costs.cost_fn**2 * silent_doubt,
            ),
        )


class Health(BaseModel):
    state: State
    findings: list[Finding]
    checked_at: Timestamp
    model_version: str | None
    watermark: Timestamp | None
    expected: Expected | None = Field(description="Null when no order is pending")


def state_of(findings: list[Finding]) -> State:
    if any(finding.severity == "failing" for finding in findings):
        return "failing"
    return "warning" if findings else "ok"
