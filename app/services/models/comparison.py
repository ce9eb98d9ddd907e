"""Comparing two models on the stored orders that neither was trained on."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.domain import times
from app.domain.costs import PRICES
from app.domain.intervals import Interval
from app.domain.notes import Note
from app.domain.period import Period
from app.domain.times import Instant
from app.errors import BadInput
from app.ml.reading.stored_json import stored_fields
from app.services.models.versions import resolve
from app.services.shared import conditions, decided, stored
from app.services.shared.installation import Installation
from app.store import events, periods

if TYPE_CHECKING:
    from app.ml.registry.model import Model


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
    notice_minutes: float | None
    """The policy's. Both models decide as they would have under the whole policy."""
    warnings: list[str]
    notes: list[Note]
    """The warnings, in a form that the console can translate."""


def compare(installation: Installation, a: str, b: str) -> Compared:
    """On the stored orders that came after both models' training orders."""
    from app.ml.training import comparison

    models = [installation.models.load(resolve(installation, name)) for name in (a, b)]
    if models[0].version == models[1].version:
        raise BadInput(f"Both names mean model {models[0].version}. Choose two different models.")
    since = max(model.manifest.last_order_at or 0 for model in models) + 1
    # The earlier orders give the live conditions of the first ones that are compared.
    lookback = max(model.plan.lookback if model.plan else 0 for model in models)
    frame = _orders(installation, Period(since - lookback if installation.policy.notice else since))
    since, notes = _since_all_fields_come(installation, frame, since, models)
    orders = stored.as_history(installation, frame.filter(_from(since)).drop("fields"))
    if orders.labels().count() < 2:
        raise BadInput(
            f"Too few stored orders with outcomes were placed after {times.to_text(since)}, where "
            "these models' training ends. Train with an earlier --until, or wait for outcomes."
        )
    alerts_a, alerts_b = (_alerts(installation, model, frame, since) for model in models)
    result = comparison.compare(
        orders, scores_a=alerts_a, scores_b=alerts_b, costs=installation.policy.costs, threshold=1
    )
    unknown = (model.version for model in models if model.manifest.first_order_at is None)
    notes += [Note.of("training_unknown", version=version) for version in unknown]
    versions = {"a": models[0].version, "b": models[1].version}
    figures: dict[str, Any] = (
        vars(result) | versions | {"cheaper": versions.get(result.cheaper or "")}
    )
    return Compared(
        **figures,
        since=times.to_text(orders.frame["ordered_at"][0]),
        currency=installation.policy.currency,
        notice_minutes=installation.policy.notice_minutes,
        warnings=[note.message for note in notes],
        notes=notes,
    )


def _from(since: Instant) -> pl.Expr:
    return pl.col("ordered_at") >= since


def _orders(installation: Installation, period: Period) -> pl.DataFrame:
    frame = decided.for_learning(installation, period)
    with installation.database.read() as connection:
        prices = periods.placed(connection, period, ["order_id", *PRICES], live_only=False)
    return frame.join(prices.select("order_id", *PRICES), on="order_id", maintain_order="left")


def _since_all_fields_come(
    installation: Installation, frame: pl.DataFrame, since: Instant, models: list["Model"]
) -> tuple[Instant, list[Note]]:
    """A model would lose unfairly on orders that lack a field which only it uses."""
    shared = set.intersection(*({field.name for field in model.fields} for model in models))
    frame, recent = frame.filter(_from(since)), []
    for model in models if frame.height else ():
        own = [field for field in model.fields if field.name not in shared]
        values = stored_fields(frame["fields"], own, installation.policy.timezone)
        lacking = []
        for field in own:
            usual, cells = model.manifest.usual[field.name], values[field.name]
            if not usual.is_often_null(field, cells):
                continue
            first = cells.is_not_null().arg_max() or 0
            if usual.is_often_null(field, cells[first:]):
                lacking.append(field.name)
            else:
                since = max(since, frame["ordered_at"][first])
                recent.append(field.name)
        if lacking:
            raise BadInput(
                f"Model {model.version} needs {', '.join(lacking)}, which the stored orders lack, "
                "so it cannot be judged on them. Send that from checkout, and compare the models "
                "when those orders have outcomes.",
                fields=lacking,
            )
    return since, [Note.of("field_is_recent", value=", ".join(recent))] if recent else []


def _alerts(
    installation: Installation, model: "Model", frame: pl.DataFrame, since: Instant
) -> NDArray[np.float64]:
    """1 for each order from `since` on that the model would have caught or called needlessly."""
    from app.ml.training.notices import Feed, decide_all, looks_at

    policy = installation.policy.changed({"shadow": False, "control_share": 0})
    history = stored.as_history(installation, frame, model.fields)
    if policy.notice:
        with installation.database.read() as connection:
            known = events.during(connection, Period(frame["ordered_at"][0]))
        history = replace(history, events=known)
    compared = replace(history, frame=history.frame.filter(_from(since)))
    orders = compared.frame.with_columns(
        y_true=compared.labels(), y_score=conditions.score_in_bulk(installation, model, compared)
    )
    feed = Feed(history)
    decisions = decide_all(orders, looks_at(model.scorer, orders, feed, [policy]), feed, policy)
    return decisions["y_pred"].cast(pl.Float64).to_numpy()
