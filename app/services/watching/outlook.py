"""Scoring open orders again, with what has become known since checkout."""

from typing import Any

import polars as pl

from app.domain import times
from app.domain.outcomes import Outcome
from app.domain.outlook import Outlook, open_until, probability_now
from app.domain.times import Instant
from app.errors import ModelRefused, NoModel, NotFound
from app.ml.features.snapshot import Snapshot
from app.ml.registry.model import Model
from app.services.shared import conditions, stored
from app.services.shared.installation import Installation
from app.store import events, state, watches

_NOTHING_NEW = {
    "fresh": pl.lit(None, pl.Float64),
    "expected_at": pl.lit(None, pl.Int64),
    "expected_by": pl.lit(None, pl.Int64),
}
_IS_POSTPONED = (pl.col("moved_promise") > pl.col("promised_at")) & pl.col(
    "moved_by_customer_at"
).is_null()


def of_order(installation: Installation, row: Any) -> Outlook | None:
    """None for an order that has ended, and for one of an imported history."""
    if row.decided_at is None or Outcome.of(row).ended_at:
        return None
    found = of_orders(installation, watches.to_score(row), times.now(), arrival=True)
    return Outlook(**found.row(0, named=True))


def of_orders(
    installation: Installation, orders: pl.DataFrame, now: Instant, *, arrival: bool = False
) -> pl.DataFrame:
    """`orders` has the columns `watches.TO_SCORE`.

    The result has `as_of` too, and `late_probability` and `model_version` are as of then. With
    `arrival`, it has `expected_at` and `expected_by`, where the model can say.
    """
    orders = orders.with_columns(
        as_of=open_until(now, installation.state.watermark or 0), **_NOTHING_NEW
    )
    version, is_fresh = pl.col("model_version"), pl.col("as_of") > pl.col("ordered_at")
    has_news = orders.select(is_fresh.any()).item()
    is_worth_a_look = (arrival or has_news) and not orders["promised_at"].has_nulls()
    if is_worth_a_look and (model := _model_that_looks_again(installation)):
        fresh = _look(installation, model, orders, arrival=arrival)
        orders = orders.with_columns(fresh.rename({"late_probability": "fresh"}))
        version = pl.when(is_fresh).then(pl.lit(model.version)).otherwise(version)
    probability = probability_now(fresh=pl.col("fresh"), at_checkout=pl.col("late_probability"))
    return orders.with_columns(
        late_probability=pl.when(_IS_POSTPONED).then(1.0).otherwise(probability),
        model_version=version,
    )


def conditions_at(
    installation: Installation, model: Model, moments: pl.Series
) -> list[Snapshot | None]:
    """The snapshot that is in use at each of these moments."""
    watermark = installation.state.conditions_watermark
    wanted = {at: model.plan and model.plan.as_of(at, watermark) for at in moments.unique()}
    taken = conditions.load(installation, model.version, {at for at in wanted.values() if at})
    return [taken.get(wanted[at] or 0) for at in moments]


def _model_that_looks_again(installation: Installation) -> Model | None:
    """Without one, orders are still decided in time, by checkout's probability."""
    try:
        model = installation.active_model()
    except (NoModel, NotFound, ModelRefused):
        return None
    return model if model.scorer.can_look_again else None


def _look(
    installation: Installation, model: Model, orders: pl.DataFrame, *, arrival: bool
) -> pl.DataFrame:
    with installation.database.read() as connection:
        # The watermark is read first, so that every event up to it is among those that are read.
        events_through = state.events_watermark(connection)
        order_ids = orders["order_id"].to_list() if model.scorer.event_names else []
        theirs = events.of_orders(connection, order_ids)
    looks = orders.select(
        "order_id",
        "ordered_at",
        "promised_at",
        "as_of",
        "policy_version",
        "fields",
        events_through=pl.lit(events_through, pl.Int64),
    )
    return model.scorer.outlook(
        stored.with_fields(installation, looks, model.fields),
        theirs,
        conditions_at(installation, model, looks["as_of"]),
        arrival=arrival,
    )
