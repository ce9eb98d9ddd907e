"""Evaluating a labelled batch, in whichever form it comes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self, cast

import polars as pl
from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import core_schema

from app.domain import text, times
from app.domain.costs import Costs, Price
from app.domain.evaluation import Evaluation, Labelled, evaluate
from app.domain.period import Period
from app.domain.policy import Policy
from app.errors import BadInput
from app.files.table import Table
from app.services.evaluation import scoring
from app.services.shared import decided
from app.services.shared.bodies import MOST_ROWS, Upload, UploadOptions, read_body
from app.services.shared.installation import Installation
from app.services.shared.order_schema import OrderId, one_of
from app.store import periods

DEFAULT_CANDIDATES = (0.5, 0.3, 0.2, 0.1)
ALERTS_CHANGE_OUTCOMES = (
    "An alert can make its order arrive on time, which then counts as a needless call. Set "
    "control_share in the policy to measure that."
)

# Just past 1, so that the cut which alerts on nothing can be sent back.
Threshold = Annotated[float, Field(ge=0, le=math.nextafter(1, 2), allow_inf_nan=False)]
_LABEL = (core_schema.literal_schema([0, 1, 0.0, 1.0]), core_schema.bool_schema(strict=True))
_NOT_A_LABEL = "must be 0, 1, true or false. Probabilities go in y_score"
_Label = one_of(*_LABEL, message=_NOT_A_LABEL)
_LabelOrPending = one_of(*_LABEL, core_schema.none_schema(), message=_NOT_A_LABEL)
_Score = Annotated[float, Field(strict=True, ge=0, le=1, allow_inf_nan=False)]
_ROWS = Field(min_length=1, max_length=MOST_ROWS, fail_fast=True)


class Options(BaseModel, extra="forbid"):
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
        default=None, ge=0, le=1e9, description="Default: the policy's cap, where days are known"
    )

    def costs(self, usual: Costs) -> Costs:
        given = self.model_dump(include={"cost_fp", "cost_fn", "cost_tp"}, exclude_none=True)
        try:
            return Costs.model_validate(dict(usual) | given)
        except ValidationError as error:
            raise BadInput.of(error.errors(), within=["cost_fn"]) from None

    def capacity(self, policy: Policy, days: float | None) -> int | None:
        a_day = self.max_alerts_per_day
        if a_day is not None and days is None:
            raise BadInput.at("max_alerts_per_day", "needs days, as the batch has no ordered_at")
        if a_day is None and self.max_alerts is None:
            caps = policy.daily_capacity
            a_day = sum(cast(dict[str, int], caps).values()) / 7 if isinstance(caps, dict) else caps
        limits = [self.max_alerts, None if a_day is None or days is None else int(a_day * days)]
        return min((limit for limit in limits if limit is not None), default=None)


class EvaluateRequest(Options, strict=True):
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


@dataclass
class Batch:
    """`frame` has `y_true`, and any of `y_pred`, `y_score`, `ordered_at` and `threshold`."""

    frame: pl.DataFrame
    warnings: list[str] = field(default_factory=list)
    cancelled: int = 0
    prices: Sequence[Costs] = ()
    """Where orders were decided at different prices. The frame's `prices` is an index into it."""


def evaluate_json(installation: Installation, body: Path) -> Evaluation:
    request = read_body(EvaluateRequest, body)
    if request.orders:
        table = Table.from_records(
            request.orders, UploadOptions(decimal="point").for_files(installation.policy.timezone)
        )
        return judge(installation, _from_orders(installation, table), request)
    columns = request.columns
    if request.order_id:
        columns["order_id"] = list(map(text.order_id, request.order_id))
    # Labels may be a mix of booleans and numbers.
    types = {name: pl.String if name == "order_id" else pl.Float64 for name in columns}
    frame = pl.DataFrame(columns, schema=types, strict=False)
    frame = frame.with_columns(pl.col("^y_(true|pred)$") == 1)
    return judge(
        installation,
        _from_stored(installation, frame) if request.order_id else Batch(frame),
        request,
    )


def evaluate_file(installation: Installation, upload: Upload, options: Options) -> Evaluation:
    return judge(
        installation, read_batch(installation, upload), options, zone=upload.options.timezone
    )


def read_batch(installation: Installation, upload: Upload) -> Batch:
    table = upload.table(installation.policy.timezone)
    own = [name for name in ("y_pred", "y_score") if name in table]
    if own or ("y_true" in table and "order_id" in table):
        batch = _from_columns(installation, table, own)
    elif "is_late" in table or "delivered_at" in table:
        batch = _from_orders(installation, table)
    else:
        raise BadInput(
            "The file needs y_true with y_pred, y_score or order_id; or else orders with is_late "
            f"or delivered_at. Its columns are {', '.join(table.names)}; --column renames one."
        )
    batch.warnings += table.notes
    return batch


def judge(
    installation: Installation, batch: Batch, options: Options, *, zone: str | None = None
) -> Evaluation:
    policy = installation.policy
    labelled = batch.frame.drop_nulls("y_true")
    days = options.days or _days(labelled, zone or policy.timezone)
    threshold: float | None = policy.effective_threshold
    if options.threshold is not None:
        threshold = options.threshold
    candidates = options.thresholds
    if candidates is None:
        candidates = sorted({*DEFAULT_CANDIDATES, policy.effective_threshold}, reverse=True)

    if "threshold" in labelled.columns:
        # Stored decisions: the answer is what was done, unless another threshold is asked about.
        if options.threshold is not None:
            labelled = labelled.drop("y_pred")
        elif used := labelled["threshold"].unique().to_list():
            threshold = used[0] if len(used) == 1 else None
    elif "y_pred" in labelled.columns:
        threshold = None
        if options.threshold is not None and options.threshold not in candidates:
            candidates = [*candidates, options.threshold]

    evaluation = evaluate(
        parts_of(labelled, [options.costs(costs) for costs in batch.prices or [policy.costs]]),
        threshold=threshold,
        candidates=candidates,
        days=days,
        max_alerts=options.capacity(policy, days),
        pending=batch.frame.height - labelled.height - batch.cancelled,
    )
    evaluation.cancelled = batch.cancelled
    evaluation.warnings = batch.warnings
    return evaluation


def parts_of(labelled: pl.DataFrame, prices: Sequence[Costs]) -> list[Labelled]:
    parts = []
    for n, costs in enumerate(prices):
        theirs = labelled.filter(prices=n) if len(prices) > 1 else labelled
        arrays = {
            each.name: each.to_numpy() for each in theirs.select("^y_(true|pred|score|open)$")
        }
        parts.append(Labelled(costs=costs, **arrays))
    return parts


def _days(frame: pl.DataFrame, zone: str) -> int | None:
    if "ordered_at" not in frame.columns or not frame["ordered_at"].count():
        return None
    first, last = frame.select(first=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
    return (times.local_day(last, zone) - times.local_day(first, zone)).days + 1


def _from_columns(installation: Installation, table: Table, own: list[str]) -> Batch:
    label = "is_late" if "y_true" not in table and "is_late" in table else "y_true"
    columns = {"y_true": table.labels(label)}
    if "y_pred" in own:
        columns["y_pred"] = table.labels("y_pred")
        table.refuse(columns["y_pred"].is_null(), "y_pred", "is no decision. Write 1 or 0")
    if "y_score" in own:
        columns["y_score"] = table.probabilities("y_score")
    if not own:
        columns["order_id"] = table.identifiers("order_id")
        table.refuse(columns["order_id"].is_null(), "order_id", "names no order")
    elif "ordered_at" in table:
        columns["ordered_at"] = table.times("ordered_at")
    batch = (
        Batch(pl.DataFrame(columns)) if own else _from_stored(installation, pl.DataFrame(columns))
    )
    if spare := [name for name in table.names if name not in (*columns, label)]:
        batch.warnings.append(f"Columns not used: {', '.join(spare)}.")
    return batch


def _from_stored(installation: Installation, labels: pl.DataFrame) -> Batch:
    labels = labels.unique(maintain_order=True)
    twice = labels.filter(pl.col("order_id").is_duplicated())["order_id"]
    if len(twice):
        raise BadInput.at("order_id", f"{twice[0]} is listed twice, with different labels")
    with installation.database.read() as connection:
        placed = periods.placed_at(connection, labels["order_id"].to_list())
    unknown = labels.join(placed, on="order_id", how="anti", maintain_order="left")["order_id"]
    if len(unknown):
        some = ", ".join(unknown.head(5))
        raise BadInput.at("order_id", f"{len(unknown):,} have no stored decision, such as {some}")
    start, last = placed.select(start=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
    decisions = decided.with_final_decisions(installation, Period(start, last + 1), live_only=True)
    return Batch(decided.judged(labels.join(decisions, on="order_id")), [ALERTS_CHANGE_OUTCOMES])


def _from_orders(installation: Installation, table: Table) -> Batch:
    if "is_late" not in table:
        table.require(["delivered_at"], "Orders to evaluate need is_late or delivered_at.")
    model, orders, scores = scoring.score_table(installation, table)
    frame = orders.frame.select(y_true=orders.labels(), y_score=scores)
    if "ordered_at" in table:
        frame = frame.with_columns(orders.frame["ordered_at"])
    cancelled = int(orders.withdrawn().sum()) if orders.has_durations else 0
    return Batch(frame, scoring.seen_in_training(model, orders, table), cancelled)
