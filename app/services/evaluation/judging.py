"""Judging a labelled batch under a policy."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from app.domain import times
from app.domain.costs import Costs
from app.domain.evaluation import Evaluation, Labelled, evaluate
from app.domain.policy import Policy
from app.services.evaluation.schemas import EvaluationOptions

DEFAULT_CANDIDATES = (0.5, 0.3, 0.2, 0.1)
ALERTS_CHANGE_OUTCOMES = (
    "An alert can make its order arrive on time, which then counts as a needless call. Set "
    "control_share in the policy to measure that."
)


@dataclass
class Batch:
    """`frame` has `y_true`, and any of `y_pred`, `y_score`, `ordered_at` and `threshold`."""

    frame: pl.DataFrame
    warnings: list[str] = field(default_factory=list)
    cancelled: int = 0
    prices: Sequence[Costs] = ()
    """Where orders were decided at different prices. The frame's `prices` is an index into it."""


def judge(
    policy: Policy, batch: Batch, options: EvaluationOptions, *, zone: str | None = None
) -> Evaluation:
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
