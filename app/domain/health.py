"""What the monitor says."""

import math
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, computed_field

from app.domain import intervals
from app.domain.costs import Costs
from app.domain.intervals import Interval
from app.domain.times import Timestamp

State: TypeAlias = Literal["ok", "warning", "failing"]


# By code. The console translates these, so each is whole, with named places for its values.
SENTENCES = {
    "no_model": "No model is active, so checkout gets no answers. Train one, or activate one.",
    "model_damaged": "The active model, {version}, cannot be loaded. Restore its folder, or "
    "activate another model.",
    "orders_stopped": "No order has come since {since}. Check that checkout still calls /predict.",
    "orders_refused": "{count} orders were refused in the last three hours over {field}, and got "
    "no score. The 422 answers tell the order system what to correct.",
    "field_null": "{share} of recent orders have no {field}, against {usual} in training. Check "
    "that the order system still fills it in.",
    "field_unseen": "{share} of recent orders have a {field} that training never saw, such as "
    "{value}. Check its spelling, or train again.",
    "field_stuck": "{share} of recent orders have the same {field}: {value}. Check that the order "
    "system is not sending a default.",
    "field_shifted": "{field} is now about {value}, against {usual} in training. Check its unit in "
    "the order system; if the change is real, train again.",
    "outcomes_stopped": "No outcome has come since {since}, while orders still do. Until the order "
    "system posts outcomes again, reports are wrong or stand still, and scores are less sharp.",
    "watermark_stalled": "Outcomes come, but complete_through does not move. Send it with each "
    "full list: without it, undelivered orders stay pending, and scores are less sharp.",
    "miscalibrated": "{share} of recent orders were late, where the model expected {usual}. Train "
    "again on the stored orders, and compare the two models.",
    "not_saving": "Recent alerts cost {amount} more than having no model. Check the threshold, and "
    "train again. Alerts that rescue orders look needless here; a control group shows them.",
}


class Finding(BaseModel):
    code: str
    field: str | None = None
    severity: Literal["warning", "failing"] = "warning"
    values: dict[str, str] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        return SENTENCES[self.code].format(field=self.field, **self.values)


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
