"""What the monitor says."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, Field, computed_field

from app.domain import intervals
from app.domain.intervals import Interval
from app.domain.labelled import Bools, Floats
from app.domain.times import Timestamp

State: TypeAlias = Literal["ok", "warning", "failing"]


# By code. The console translates these, so each is a whole sentence with named places for values.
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
    "events_stopped": "No tracking event has come since {since}, while orders still do. Until the "
    "order system posts events again, watched orders are judged on less, or all look stuck.",
    "alerts_unworked": "No call is recorded for any of the {count} alerts raised since {since}. An "
    "alert saves nothing until somebody calls. Check that agents are working the queue.",
    "born_expired": "{share} of recent risky orders came after their promise had passed, so nobody "
    "could call. They come about {hours} hours after their ordered_at. If the order system sends "
    "UTC, add Z to its times: a time with no offset is read in the policy's time zone.",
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
    """The four cells and the cost that the pending orders with a decision should come to."""

    orders: int
    waiting: int = Field(default=0, description="Orders with no final decision yet, left out")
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
    def of(
        cls, *, y_score: Floats, y_pred: Bools, prices: Mapping[str, Floats], waiting: int
    ) -> Self:
        """Every array has shape (n_orders,)."""

        def estimate(if_late: Any, if_on_time: Any) -> Estimate:
            difference = np.subtract(if_late, if_on_time, dtype=np.float64)
            value = math.fsum(y_score * difference + if_on_time)
            variance = float((y_score * (1 - y_score)) @ difference**2)
            interval = intervals.of_total(value, intervals.Z * math.sqrt(variance))
            return Estimate(value=value, interval=interval)

        cost_if_late = np.where(y_pred, prices["cost_tp"], prices["cost_fn"])
        return cls(
            orders=len(y_score),
            waiting=waiting,
            tp=estimate(y_pred, 0),
            fp=estimate(0, y_pred),
            fn=estimate(~y_pred, 0),
            tn=estimate(0, ~y_pred),
            cost=estimate(cost_if_late, y_pred * prices["cost_fp"]),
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
