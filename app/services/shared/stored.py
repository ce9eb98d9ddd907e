"""Stored orders as frames and histories, judged by the same rules as a file's."""

from collections.abc import Sequence

import polars as pl

from app.domain import times
from app.domain.lateness import ENDED
from app.domain.period import Period
from app.ml.data.history import History
from app.ml.data.schema import CORE, Field
from app.ml.reading.stored_json import stored_fields
from app.services.shared.installation import Installation
from app.store import periods, state


def placed(
    installation: Installation, which: periods.Which, columns: Sequence[str], *, live_only: bool
) -> pl.DataFrame:
    """The orders, with `_known_through` as a `History` needs it.

    `_delivered_at` and `_cancelled_at` are as reported, whatever the order is judged by.
    """
    with installation.database.read() as connection:
        frame = periods.placed(connection, which, columns, live_only=live_only)
        latest_outcome = state.read(connection).latest_outcome or 0
    # Silence means late only up to the watermark. An order with an outcome counts once outcomes
    # have come for the time of its promise, though they came as partial lists.
    watermark, now = installation.state.watermark, times.now()
    reported = now if watermark is None else max(min(latest_outcome, now), watermark)
    live = pl.when(ENDED.is_null()).then(pl.lit(watermark, pl.Int64)).otherwise(reported)
    # An order that the customer moved is left out, as an early cancellation is.
    moved = pl.col("moved_by_customer_at")
    return frame.with_columns(
        _known_through=pl.coalesce("known_through", live),
        _delivered_at="delivered_at",
        _cancelled_at="cancelled_at",
        delivered_at=pl.when(moved.is_null()).then("delivered_at"),
        cancelled_at=pl.when(moved.is_null())
        .then("cancelled_at")
        .otherwise(pl.min_horizontal(moved, "promised_at")),
    )


def as_history(
    installation: Installation, frame: pl.DataFrame, fields: Sequence[Field] = ()
) -> History:
    """`frame` is from `placed`. Its `fields` column, if it has one, is read as these fields."""
    zone = installation.policy.timezone
    if "fields" in frame.columns:
        frame = with_fields(installation, frame, fields)
    return History(
        frame, list(fields), zone, installation.state.conditions_watermark, from_database=True
    )


def past(installation: Installation, period: Period, fields: Sequence[Field]) -> pl.DataFrame:
    """The orders that live conditions are taken from."""
    frame = placed(
        installation, period, ["order_id", "fields", "policy_version"], live_only=False
    ).drop_nulls("promised_at")
    if not installation.state.history_followed:
        # No news of an imported order will come, so it cannot stay open past its file's end.
        leaves = (
            pl.when(ENDED.is_null()).then(pl.col("known_through") + 1).otherwise("cancelled_at")
        )
        frame = frame.with_columns(cancelled_at=leaves)
    return with_fields(installation, frame.select(*CORE, "fields", "policy_version"), fields)


def with_fields(
    installation: Installation, frame: pl.DataFrame, fields: Sequence[Field]
) -> pl.DataFrame:
    """The frame with these fields in place of its JSON column `fields`.

    If it has `policy_version`, each order's times are read in the zone that it was placed under.
    """
    zone = installation.policy.timezone
    typed = stored_fields(frame["fields"], fields, zone)
    time_fields = [field for field in fields if field.kind == "time"]
    if time_fields and "policy_version" in frame.columns:
        for version in frame["policy_version"].drop_nulls().unique():
            if (then := installation.zone_of(version)) != zone:
                theirs = frame["policy_version"].eq_missing(version)
                own = stored_fields(frame["fields"], time_fields, then)
                typed = typed.with_columns(c.zip_with(theirs, typed[c.name]) for c in own)
    return frame.drop("fields", "policy_version", strict=False).with_columns(typed)
