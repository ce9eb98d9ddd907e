"""What a request for an evaluation may hold."""

import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import core_schema

from app.domain.costs import Costs, Price
from app.errors import BadInput
from app.services.shared.bodies import MOST_ROWS
from app.services.shared.order_schema import OrderId, one_of

# A threshold may be just over 1, so that the one which alerts on nothing can be sent back.
Threshold = Annotated[float, Field(ge=0, le=math.nextafter(1, 2), allow_inf_nan=False)]
_LABEL = (core_schema.literal_schema([0, 1, 0.0, 1.0]), core_schema.bool_schema(strict=True))
_NOT_A_LABEL = "must be 0, 1, true or false. Probabilities go in y_score"
_Label = one_of(*_LABEL, message=_NOT_A_LABEL)
_LabelOrPending = one_of(*_LABEL, core_schema.none_schema(), message=_NOT_A_LABEL)
_Score = Annotated[float, Field(strict=True, ge=0, le=1, allow_inf_nan=False)]
_ROWS = Field(min_length=1, max_length=MOST_ROWS, fail_fast=True)


class EvaluationOptions(BaseModel, extra="forbid"):
    threshold: Threshold | None = Field(default=None, description="Default: the policy's")
    thresholds: list[Threshold] | None = Field(
        default=None, max_length=2000, description="Default: 0.5, 0.3, 0.2, 0.1 and the policy's"
    )
    cost_fp: Price | None = None
    cost_fn: Price | None = None
    cost_tp: Price | None = None
    days: float | None = Field(default=None, ge=0.001, le=1e5, description="Default: by ordered_at")
    max_alerts: int | None = Field(default=None, ge=0, le=10**12)
    max_alerts_per_day: float | None = Field(
        default=None,
        ge=0,
        le=1e9,
        description="Default: the policy's cap. With ordered_at, day by day",
    )

    def costs(self, usual: Costs) -> Costs:
        given = self.model_dump(include={"cost_fp", "cost_fn", "cost_tp"}, exclude_none=True)
        try:
            return Costs.model_validate(dict(usual) | given)
        except ValidationError as error:
            raise BadInput.of(error.errors(), within=["cost_fn"]) from None


class EvaluateRequest(EvaluationOptions, strict=True):
    """`y_true` with `y_pred`, `y_score` or `order_id`; or else `orders`."""

    y_true: Annotated[list[_LabelOrPending], _ROWS] | None = None  # type: ignore[valid-type]
    y_pred: Annotated[list[_Label], _ROWS] | None = None  # type: ignore[valid-type]
    y_score: Annotated[list[_Score], _ROWS] | None = None
    order_id: Annotated[list[OrderId], _ROWS] | None = None
    orders: Annotated[list[dict[str, Any]], _ROWS] | None = None

    @property
    def columns(self) -> dict[str, list[Any]]:
        names = ("y_true", "y_pred", "y_score", "order_id")
        return {name: column for name in names if (column := getattr(self, name))}

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        given = self.columns
        if self.orders and given:
            raise ValueError(f"orders carry their own labels, so leave {', '.join(given)} out")
        if not self.orders and ("y_true" not in given or len(given) < 2):
            raise ValueError("send y_true with y_pred, y_score or order_id; or else send orders")
        if self.order_id and len(given) > 2:
            raise ValueError("order_id means the stored decisions, so leave y_pred and y_score out")
        if len({len(column) for column in given.values()}) > 1:
            lengths = " and ".join(f"{name} has {len(column)}" for name, column in given.items())
            raise ValueError(f"the arrays must be of one length, but {lengths}")
        return self
