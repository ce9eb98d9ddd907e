"""An order's feature row: the one recipe for training, backtests and checkout."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from app.domain.times import Instant
from app.ml.data.plain import Floats, Ints, Plain, Rows
from app.ml.features.conditions import Conditions
from app.ml.features.encoding import Encoded, Encoder, Orders, look_up
from app.ml.features.order_effects import DURATION, SPREAD, OrderEffects
from app.ml.features.snapshot import CONDITIONS, Snapshot
from app.ml.features.timeline import Past, Timeline, to_log

LIVE, TIGHTNESS = 0, 1
"""1 where conditions are known; the log odds of missing this promise in normal times."""
EFFECTS = slice(2, 5)
FIRST_NUMBER = 5

_STRETCH = 100_000


class Durations(Plain):
    """How durations scatter around the usual one for each order."""

    typical: float
    margins: Floats
    log_odds: Floats
    """Of taking longer than each margin."""
    longest_promise: float
    usual_tightness: float = 0

    def margin(self, duration: Floats, effects: Floats) -> Floats:
        """In spreads above the usual log duration."""
        return (to_log(duration, self.typical) - effects[:, DURATION]) / effects[:, SPREAD]

    def tightness(self, window: Floats, effects: Floats) -> Floats:
        return np.interp(self.margin(window, effects), self.margins, self.log_odds)


class Features(Plain):
    encoder: Encoder
    baseline: OrderEffects
    """Saved models know the order effects by this name."""
    durations: Durations | None
    conditions: Conditions | None

    @cached_property
    def own_width(self) -> int:
        """The columns that need no conditions. Each live key's conditions follow them."""
        return FIRST_NUMBER + len(self.encoder.number_sources)

    @cached_property
    def width(self) -> int:
        keys = len(self.conditions.keys.members) if self.conditions else 0
        return self.own_width + keys * CONDITIONS

    def rows(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> Rows:
        encoded = self.encoder.encode(orders)
        rows = self.own(encoded, self.baseline.predict(encoded))
        if self.conditions is None:
            return rows
        hashes = self.conditions.keys.of(encoded.parts)
        for snapshot, users in _users(snapshots):
            if snapshot is not None and snapshot.known:
                found = look_up(snapshot.hashes, snapshot.rows, hashes[users])
                rows[users, self.own_width :] = found.reshape(len(found), -1)
                rows[users, LIVE] = 1
        return rows

    def own(self, orders: Encoded, effects: Floats) -> Rows:
        """Rows whose conditions are unknown."""
        rows = np.zeros((len(effects), self.width), np.float32)
        if self.durations:
            rows[:, TIGHTNESS] = self.durations.tightness(orders.window, effects)
        rows[:, EFFECTS] = effects
        rows[:, FIRST_NUMBER : self.own_width] = orders.numbers
        return rows

    def in_bulk(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | None
    ) -> Iterator[tuple[Ints, Rows]]:
        """The same rows as `rows` gives, a stretch of time after another, with their places."""
        conditions = self.conditions if watermark is not None else None
        places = np.arange(orders.height)
        if conditions:
            places = orders["ordered_at"].to_numpy().argsort(kind="stable")
            past = past.sort("ordered_at")
        for stretch in stretches(orders.height, conditions):
            frame = orders[places[stretch]]
            encoded = self.encoder.encode(self.encoder.columns(frame))
            rows = self.own(encoded, self.baseline.predict(encoded))
            if conditions:
                as_of = [conditions.plan.as_of(at, watermark) for at in frame["ordered_at"]]
                fresh = np.flatnonzero([moment is not None for moment in as_of])
                moments = np.array([as_of[place] for place in fresh], np.int64)
                recent = self._past(conditions, past, moments)
                known = conditions.known(recent, moments)
                live = fresh[known]
                hashes = conditions.keys.of(encoded.parts[live])
                rows[live, self.own_width :] = conditions.at(recent, moments[known], hashes)
                rows[live, LIVE] = 1
            yield places[stretch], rows

    def snapshots(self, frame: pl.DataFrame, as_of: Sequence[Instant]) -> list[Snapshot]:
        if self.conditions is None:
            return [Snapshot.unknown() for _ in as_of]
        moments = np.array(as_of, np.int64)
        past = self._past(self.conditions, frame.sort("ordered_at"), moments)
        return self.conditions.snapshots(past, moments)

    def _past(self, conditions: Conditions, frame: pl.DataFrame, as_of: Ints) -> Past:
        """The orders of `frame`, which is oldest first, that conditions at `as_of` depend on."""
        span = [as_of.min() - conditions.plan.lookback, as_of.max()] if len(as_of) else [0, 0]
        frame = frame[slice(*frame["ordered_at"].to_numpy().searchsorted(span))]
        encoded = self.encoder.encode(self.encoder.columns(frame))
        hashes = conditions.keys.of(encoded.parts)
        return Past(Timeline.of(frame), hashes, self.baseline.predict(encoded))


def stretches(count: int, conditions: Conditions | None) -> list[slice]:
    """Short enough to bound memory, yet long beside the lookback that each has to read again."""
    length = max(_STRETCH, conditions.orders_in_lookback if conditions else 0)
    return [slice(start, start + length) for start in range(0, count, length)]


def _users(
    snapshots: Sequence[Snapshot | None],
) -> Sequence[tuple[Snapshot | None, slice | list[int]]]:
    """Each snapshot with the orders that use it."""
    if snapshots and snapshots.count(snapshots[0]) == len(snapshots):
        return [(snapshots[0], slice(None))]
    users: dict[Snapshot | None, list[int]] = {}
    for place, snapshot in enumerate(snapshots):
        users.setdefault(snapshot, []).append(place)
    return list(users.items())
