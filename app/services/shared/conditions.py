"""Live conditions: taking snapshots from stored orders."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from app.domain.period import Period
from app.domain.times import Instant
from app.ml.data.history import History
from app.services.shared import stored
from app.services.shared.installation import Installation
from app.services.shared.snapshot_cache import Snapshots
from app.store import events, snapshots
from app.store.engine.database import Database

if TYPE_CHECKING:
    from app.ml.registry.model import Model


def take(
    installation: Installation, version: str, times: Sequence[Instant]
) -> dict[Instant, bytes]:
    """New snapshots at these times, from the stored orders."""
    model = installation.models.load(version)
    theirs = None
    if model.scorer.event_names:
        with installation.database.read() as connection:
            theirs = pl.concat(events.during(connection, each) for each in _lookbacks(model, times))
    taken = model.scorer.snapshots(_past(installation, model, times), times, theirs)
    return {at: snapshot.to_bytes() for at, snapshot in zip(times, taken, strict=True)}


def published(database: Database, version: str, times: Iterable[Instant]) -> dict[Instant, bytes]:
    """Those of these snapshots that are in the database."""
    with database.read() as connection:
        return {at: found for at in times if (found := snapshots.get(connection, version, at))}


def load(installation: Installation, version: str, times: Collection[Instant]) -> Snapshots:
    """From memory, or else from the database, or else newly taken."""
    found = installation.snapshots.get(version, times)
    if missing := set(times) - found.keys():
        loaded = published(installation.database, version, missing)
        if unpublished := sorted(missing - loaded.keys()):
            loaded |= take(installation, version, unpublished)
        found |= installation.snapshots.add(version, loaded)
    return found


def publish(installation: Installation, model: "Model", watermark: Instant) -> None:
    """Store the snapshot that new orders will need, before any process sees the watermark."""
    if not model.plan or (as_of := model.plan.as_of(watermark, watermark)) is None:
        return
    if published(installation.database, model.version, [as_of]):
        return
    taken = take(installation, model.version, [as_of])[as_of]
    with installation.database.write() as connection:
        snapshots.add(connection, model.version, as_of, model.plan.step, taken)


def score_in_bulk(
    installation: Installation, model: "Model", orders: History
) -> NDArray[np.float64]:
    """Each order under the conditions of its own time: the stored ones, and its own file's."""
    frame, watermark = orders.frame, installation.state.conditions_watermark
    if frame.is_empty():
        return np.empty(0)
    if not model.plan:
        return model.scorer.score_frame(frame, frame.clear(), None)
    past = _past(installation, model, frame["ordered_at"].to_numpy(), leeway=model.plan.patience)
    if orders.has_durations and orders.watermark and not orders.from_database:
        elsewhere = past.join(frame.select("order_id"), on="order_id", how="anti")
        past = pl.concat([elsewhere, frame.select(past.columns)]).sort("ordered_at")
        watermark = max(watermark or 0, orders.watermark)
    return model.scorer.score_frame(frame, past, watermark)


def _past(
    installation: Installation, model: "Model", moments: ArrayLike, *, leeway: int = 0
) -> pl.DataFrame:
    assert model.plan
    fields = [field for field in model.fields if field.name in model.plan.fields]
    periods = _lookbacks(model, moments, leeway)
    return pl.concat(stored.past(installation, period, fields) for period in periods)


def _lookbacks(model: "Model", moments: ArrayLike, leeway: int = 0) -> list[Period]:
    """What the conditions at these moments depend on. Long gaps between moments are left out."""
    assert model.plan
    ends, reach = np.unique(moments), model.plan.lookback + leeway
    runs = np.split(ends, np.flatnonzero(np.diff(ends) > reach) + 1)
    return [Period(int(run[0]) - reach, int(run[-1]) + 1) for run in runs]
