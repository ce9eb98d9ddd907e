"""An order's feature row: the one recipe for training, backtests and checkout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from app.domain.times import Instant
from app.ml.data.plain import Floats, Ints, Plain, Rows
from app.ml.features.conditions import Conditions, Tables
from app.ml.features.encoding import Encoded, Encoder, look_up
from app.ml.features.order_effects import DURATION, SPREAD, OrderEffects
from app.ml.features.snapshot import CONDITIONS, Snapshot, users_of
from app.ml.features.textbook import Textbook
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


@dataclass(frozen=True)
class Stretch:
    """Orders that are near to each other in time."""

    places: Ints
    orders: Encoded
    rows: Rows
    as_of: Ints
    """The moment of each order's conditions, where they are known."""
    recent: pl.DataFrame
    """The past orders that those conditions come from."""


class Features(Plain):
    encoder: Encoder
    baseline: OrderEffects
    """Saved models know the order effects by this name."""
    durations: Durations | None
    conditions: Conditions | None
    textbook: Textbook | None = None
    """If there is one, its log odds are the last of the order's own columns."""

    @cached_property
    def own_width(self) -> int:
        """The columns that need no conditions. Each live key's conditions follow them."""
        return FIRST_NUMBER + len(self.encoder.number_sources) + bool(self.textbook)

    @cached_property
    def width(self) -> int:
        keys = len(self.conditions.keys.members) if self.conditions else 0
        return self.own_width + keys * CONDITIONS

    def changed(self, **fields: Plain | None) -> "Features":
        """Not `model_copy`, which would also copy the cached widths."""
        return Features(**{name: getattr(self, name) for name in Features.model_fields} | fields)

    def encode(self, frame: pl.DataFrame) -> Encoded:
        return self.encoder.encode(self.encoder.columns(frame))

    def rows(self, orders: Encoded, snapshots: Sequence[Snapshot | None]) -> Rows:
        rows = self.own(orders, self.baseline.predict(orders))
        if self.conditions is None:
            return rows
        hashes = self.conditions.keys.of(orders.parts)
        for snapshot, users in users_of(snapshots):
            found = look_up(snapshot.hashes, snapshot.rows, hashes[users])
            rows[users, self.own_width :] = found.reshape(len(found), -1)
            rows[users, LIVE] = 1
        return rows

    def own(self, orders: Encoded, effects: Floats) -> Rows:
        """Rows whose conditions are unknown."""
        rows = np.zeros((len(effects), self.width), np.float32)
        rows[:, EFFECTS] = effects
        rows[:, FIRST_NUMBER : FIRST_NUMBER + orders.numbers.shape[1]] = orders.numbers
        self.set_promise(rows, orders, effects)
        return rows

    def set_promise(self, rows: Rows, orders: Encoded, effects: Floats) -> None:
        """Fills in the columns that depend on `orders.window`."""
        if self.durations:
            rows[:, TIGHTNESS] = self.durations.tightness(orders.window, effects)
        if self.textbook:
            rows[:, self.own_width - 1] = self.textbook.log_odds(orders)

    def in_bulk(
        self,
        orders: pl.DataFrame,
        past: pl.DataFrame,
        watermark: Instant | Ints | None,
        at: str = "ordered_at",
    ) -> Iterator[Stretch]:
        """The same rows as `rows` gives, under the conditions at the time in the column `at`."""
        conditions = self.conditions if watermark is not None else None
        places = np.arange(orders.height)
        if conditions:
            places = orders[at].to_numpy().argsort(kind="stable")
            past = past.sort("ordered_at")
        watermarks = np.broadcast_to(0 if watermark is None else watermark, orders.height)[places]
        for stretch in stretches(orders.height, conditions):
            frame = orders[places[stretch]]
            encoded = self.encode(frame)
            rows = self.own(encoded, self.baseline.predict(encoded))
            as_of, recent = np.zeros(frame.height, np.int64), past.clear()
            if conditions:
                moments = list(
                    map(conditions.plan.as_of, frame[at].to_list(), watermarks[stretch].tolist())
                )
                fresh = np.flatnonzero([moment is not None for moment in moments])
                as_of[fresh] = [moment for moment in moments if moment is not None]
                recent = self.recent(past, as_of[fresh])
                measured = self.past(conditions, recent)
                live = fresh[conditions.known(measured, as_of[fresh])]
                hashes = conditions.keys.of(encoded.parts[live])
                rows[live, self.own_width :] = conditions.at(measured, as_of[live], hashes)
                rows[live, LIVE] = 1
            yield Stretch(places[stretch], encoded, rows, as_of, recent)

    def snapshots(
        self, frame: pl.DataFrame, as_of: Sequence[Instant], further: Tables | None = None
    ) -> list[Snapshot]:
        if self.conditions is None:
            return [Snapshot.unknown() for _ in as_of]
        moments = np.array(as_of, np.int64)
        past = self.past(self.conditions, self.recent(frame.sort("ordered_at"), moments))
        return self.conditions.snapshots(past, moments, further)

    def recent(self, frame: pl.DataFrame, as_of: Ints) -> pl.DataFrame:
        """The orders of `frame`, which is oldest first, that conditions at `as_of` depend on."""
        if self.conditions is None or not len(as_of):
            return frame.clear()
        span = [as_of.min() - self.conditions.plan.lookback, as_of.max()]
        return frame[slice(*frame["ordered_at"].to_numpy().searchsorted(span))]

    def past(self, conditions: Conditions, frame: pl.DataFrame) -> Past:
        encoded = self.encode(frame)
        hashes = conditions.keys.of(encoded.parts)
        line, effects = Timeline.of(frame), self.baseline.predict(encoded)
        assert self.durations
        return Past(line, hashes, effects, self.durations.tightness(line.window, effects))


def stretches(count: int, conditions: Conditions | None) -> list[slice]:
    """Short enough to bound memory, yet long beside the lookback that each has to read again."""
    length = max(_STRETCH, conditions.orders_in_lookback if conditions else 0)
    return [slice(start, start + length) for start in range(0, count, length)]
