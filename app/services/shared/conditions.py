"""Live conditions: taking snapshots from stored orders."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from app.domain.period import Period
from app.domain.times import Instant
from app.ml.data.history import History
from app.ml.features.snapshot import Snapshot
from app.services.shared import stored
from app.services.shared.installation import Installation
from app.services.shared.snapshot_cache import Snapshots
from app.store import events, snapshots

if TYPE_CHECKING:
    from app.ml.registry.model import Model


def published(installation: Installation, version: str, times: Iterable[Instant]) -> Snapshots:
    """Those of these snapshots that are in the database. They are then kept in memory."""
    with installation.database.read() as connection:
        saved = {at: snapshots.get(connection, version, at) for at in times}
    found = {at: Snapshot.from_bytes(data) for at, data in saved.items() if data}
    return installation.snapshots.add(version, found)


def load(installation: Installation, version: str, times: Collection[Instant]) -> Snapshots:
    """From memory, or else from the database, or else newly taken."""
    found = installation.snapshots.get(version, times)
    if missing := set(times) - found.keys():
        found |= published(installation, version, missing)
    if missing := set(times) - found.keys():
        taken = _take(installation, installation.models.load(version), sorted(missing))
        found |= installation.snapshots.add(version, taken)
    return found


def publish(installation: Installation, model: "Model", watermark: Instant) -> None:
    """Store the snapshot that new orders will need, before any process sees the watermark."""
    if not model.plan or (as_of := model.plan.as_of(watermark, watermark)) is None:
        return
    with installation.database.read() as connection:
        if snapshots.get(connection, model.version, as_of):
            return
    taken = _take(installation, model, [as_of])[as_of].to_bytes()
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
    periods = _lookbacks(model, frame["ordered_at"].to_numpy(), leeway=model.plan.patience)
    known = past(installation, model, periods)
    if orders.has_durations and orders.watermark and not orders.from_database:
        elsewhere = known.join(frame.select("order_id"), on="order_id", how="anti")
        known = pl.concat([elsewhere, frame.select(known.columns)]).sort("ordered_at")
        watermark = max(watermark or 0, orders.watermark)
    return model.scorer.score_frame(frame, known, watermark)


def past(installation: Installation, model: "Model", periods: Iterable[Period]) -> pl.DataFrame:
    """The stored orders of these periods, with the fields that the model's conditions need."""
    assert model.plan
    fields = [field for field in model.fields if field.name in model.plan.fields]
    return pl.concat(stored.past(installation, period, fields) for period in periods)


def _take(installation: Installation, model: "Model", times: Sequence[Instant]) -> Snapshots:
    """New snapshots at these times, from the stored orders."""
    periods, theirs = _lookbacks(model, times), None
    if model.scorer.event_names:
        with installation.database.read() as connection:
            theirs = pl.concat(events.during(connection, period) for period in periods)
    taken = model.scorer.snapshots(past(installation, model, periods), times, theirs)
    return dict(zip(times, taken, strict=True))


def _lookbacks(model: "Model", moments: ArrayLike, leeway: int = 0) -> list[Period]:
    """What the conditions at these moments depend on. Long gaps between moments are left out."""
    assert model.plan
    ends, reach = np.unique(moments), model.plan.lookback + leeway
    runs = np.split(ends, np.flatnonzero(np.diff(ends) > reach) + 1)
    return [Period(int(run[0]) - reach, int(run[-1]) + 1) for run in runs]
