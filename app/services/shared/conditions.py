"""Live conditions: taking snapshots from stored orders."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from app.domain.period import Period
from app.domain.times import Instant
from app.ml.data.history import History
from app.services.shared import stored
from app.services.shared.installation import Installation
from app.store import snapshots

if TYPE_CHECKING:
    from app.ml.registry.model import Model


def take(site: Installation, version: str, as_of: Sequence[Instant]) -> list[bytes]:
    model = site.models.load(version)
    past = _past(site, model, as_of)
    return [snapshot.to_bytes() for snapshot in model.snapshots(past, as_of)]


def publish(site: Installation, model: "Model", watermark: Instant) -> None:
    """Store the snapshot that new orders will need, before anyone hears of the watermark."""
    if not model.plan or (as_of := model.as_of(watermark, watermark)) is None:
        return
    with site.database.read() as connection:
        if snapshots.get(connection, model.version, as_of) is not None:
            return
    [taken] = take(site, model.version, [as_of])
    with site.database.write() as connection:
        snapshots.add(connection, model.version, as_of, model.plan.step, taken)


def score_in_bulk(site: Installation, model: "Model", orders: History) -> NDArray[np.float64]:
    """Each order under the conditions of its own time: the stored ones, and its own file's."""
    frame, watermark = orders.frame, site.current.conditions_watermark
    if not model.plan or frame.is_empty():
        return model.score_frame(frame, frame.clear(), None)
    past = _past(site, model, frame["ordered_at"].to_numpy(), leeway=model.plan.patience)
    if orders.has_durations and orders.watermark and "_known_through" not in frame.columns:
        elsewhere = past.join(frame.select("order_id"), on="order_id", how="anti")
        past = pl.concat([elsewhere, frame.select(past.columns)]).sort("ordered_at")
        watermark = max(watermark or 0, orders.watermark)
    return model.score_frame(frame, past, watermark)


def _past(
    site: Installation, model: "Model", moments: ArrayLike, *, leeway: int = 0
) -> pl.DataFrame:
    """The orders of each moment's lookback. Months that lie between two moments are not read."""
    assert model.plan
    fields = [field for field in model.fields if field.name in model.plan.fields]
    ends, reach = np.unique(moments), model.plan.lookback + leeway
    runs = np.split(ends, np.flatnonzero(np.diff(ends) > reach) + 1)
    periods = (Period(int(run[0]) - reach, int(run[-1])) for run in runs)
    return pl.concat(stored.past(site, period, fields) for period in periods)
