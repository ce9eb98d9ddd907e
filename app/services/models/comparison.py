"""Comparing two models on the stored orders that neither was trained on."""

from dataclasses import dataclass
from typing import Any

from app.domain import times
from app.domain.intervals import Interval
from app.domain.period import Period
from app.errors import BadInput
from app.services.models.versions import resolve
from app.services.shared import conditions, decided, stored
from app.services.shared.installation import Installation


@dataclass(frozen=True)
class Compared:
    a: str
    b: str
    since: str
    orders: int
    currency: str
    cost_a: float
    cost_b: float
    difference: float
    """B less A, so below zero when B is cheaper."""
    interval: Interval
    cheaper: str | None
    """A version, or None where the data cannot tell."""
    warnings: list[str]


def compare(installation: Installation, a: str, b: str) -> Compared:
    """On the stored orders that came after both models' training orders."""
    from app.ml.training import comparison

    models = [installation.models.load(resolve(installation, name)) for name in (a, b)]
    since = max(model.manifest.last_order_at or 0 for model in models) + 1
    frame = decided.for_learning(installation, Period(since))
    orders = stored.as_history(installation, frame.drop("fields"))
    if orders.labels().count() < 2:
        raise BadInput(
            f"Too few stored orders with outcomes were placed after {times.to_text(since)}, where "
            "these models' training ends. Train with an earlier --until, or wait for outcomes."
        )
    scores = [
        conditions.score_in_bulk(
            installation, model, stored.as_history(installation, frame, model.fields)
        )
        for model in models
    ]
    result = comparison.compare(
        orders,
        scores_a=scores[0],
        scores_b=scores[1],
        costs=installation.policy.costs,
        threshold=installation.policy.effective_threshold,
    )
    versions = {"a": models[0].version, "b": models[1].version}
    figures: dict[str, Any] = (
        vars(result) | versions | {"cheaper": versions.get(result.cheaper or "")}
    )
    return Compared(
        **figures,
        since=times.to_text(frame["ordered_at"][0]),
        currency=installation.policy.currency,
        warnings=[
            f"What {model.version} was trained on is not known, so it may have seen these orders."
            for model in models
            if model.manifest.first_order_at is None
        ],
    )
