"""How much longer than usual each leg has been taking lately, for each seller, area or route.

A leg that ends in an event is measured only up to the latest such event. A feed of events that has
stopped therefore gives no new measurements, and does not make orders look slow.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.ml.data.plain import Floats, Hashes, Ints, Plain, Rows
from app.ml.features.encoding import Keys, digest, look_up
from app.ml.features.legs import Legs, Spans, Usual
from app.ml.features.snapshot import CONDITIONS, Snapshot, users_of
from app.ml.features.tallies import Cells, Tally, TimeGrid, tally
from app.ml.features.timeline import Timeline

_CHECKPOINTS = np.array([0.25, 0.5, 0.75, 0.9])
"""The shares of orders that have finished a leg by each of its checkpoints."""
_UNITS = 24
_WIDEST_MARGIN = 4
_PRIOR_ORDERS = 3
_SALT = digest("legs")


@dataclass(frozen=True)
class Journeys:
    """Past orders, oldest first, with their legs and their hashes of the live keys."""

    timeline: Timeline
    spans: Spans
    usual: Usual
    hashes: Hashes

    def __getitem__(self, rows: Any) -> "Journeys":
        spans = Spans(self.spans.start[rows], self.spans.end[rows])
        return Journeys(self.timeline[rows], spans, self.usual[rows], self.hashes[rows])


class LegConditions(Plain):
    keys: Keys
    windows: list[int]
    """How long a measurement counts, in microseconds. The last is the snapshots' lookback."""
    weights: Floats = np.empty(0)
    """By leg, key and measurement: the effect on the leg's margin."""

    def shifts(self, legs: Legs, past: Journeys, as_of: Ints, hashes: Hashes) -> Floats:
        """Of shape (orders, legs): by how many spreads each leg is running slow."""
        grid, past = TimeGrid(as_of), self._recent(past, as_of)
        tallies = [self._tallies(legs, past, leg, grid) for leg in range(len(legs.typical))]
        total = np.zeros((len(as_of), len(tallies)))
        for key, cells in enumerate(_cells(past, grid, as_of, hashes)):
            total += self._shifts(key, cells, tallies)
        return total

    def measurements(
        self, legs: Legs, past: Journeys, leg: int, as_of: Ints, hashes: Hashes
    ) -> Rows:
        """Of one leg, with shape (orders, keys, measurements)."""
        grid, past = TimeGrid(as_of), self._recent(past, as_of)
        tallies = self._tallies(legs, past, leg, grid)
        by_key = [
            _means(cells, tallies).astype(np.float32).T[cells.of_wanted]
            for cells in _cells(past, grid, as_of, hashes)
        ]
        return np.stack(by_key, axis=1)

    def tables(self, legs: Legs, past: Journeys, as_of: Ints) -> tuple[Hashes, Rows]:
        """Every value's shifts as rows of a snapshot, with shape (moments, hashes, conditions)."""
        grid, past = TimeGrid(as_of), self._recent(past, as_of)
        tallies = [self._tallies(legs, past, leg, grid) for leg in range(len(legs.typical))]
        values, tables = [], []
        for key, hashes in enumerate(past.hashes.T):
            seen, cells = Cells.of_every_value(hashes, len(as_of))
            table = np.zeros((len(cells.of_wanted), self._rows * CONDITIONS), np.float32)
            table[:, : len(tallies)] = self._shifts(key, cells, tallies)
            values.append(self._row_hashes(seen).ravel())
            tables.append(table.reshape(len(as_of), -1, CONDITIONS))
        return np.concatenate(values), np.concatenate(tables, axis=1)

    def from_snapshots(self, snapshots: Sequence[Snapshot | None], hashes: Hashes) -> Floats:
        """The same values as `shifts`; zero for an order without a snapshot."""
        total = np.zeros((len(hashes), len(self.weights)))
        for snapshot, users in users_of(snapshots):
            found = look_up(snapshot.hashes, snapshot.rows, self._row_hashes(hashes[users]))
            by_key = found.reshape(*found.shape[:2], -1)[:, :, : len(self.weights)]
            total[users] = by_key.cumsum(axis=1, dtype=float)[:, -1]
        return total

    @property
    def _rows(self) -> int:
        """How many rows of a snapshot one value needs, at one column a leg."""
        return -(-len(self.weights) // CONDITIONS)

    def _row_hashes(self, hashes: Hashes) -> Hashes:
        return hashes[..., None] + (np.arange(self._rows, dtype=np.uint64) + np.uint64(_SALT))

    def _recent(self, past: Journeys, as_of: Ints) -> Journeys:
        span = [as_of.min() - self.windows[-1], as_of.max()] if len(as_of) else [0, 0]
        return past[slice(*past.timeline.ordered_at.searchsorted(span))]

    def _shifts(self, key: int, cells: Cells, tallies: list[list[Tally]]) -> Rows:
        shifts = [
            (weights[:, None] * _means(cells, of_leg)).cumsum(axis=0)[-1]
            for weights, of_leg in zip(self.weights[:, key], tallies, strict=True)
        ]
        return np.array(shifts, np.float32).T[cells.of_wanted]

    def _tallies(self, legs: Legs, past: Journeys, leg: int, grid: TimeGrid) -> list[Tally]:
        """The margins of the legs that finished, and how the others passed their checkpoints."""
        begun = np.flatnonzero(np.isfinite(past.spans.start[:, leg]))
        line, usual = past.timeline[begun], past.usual[begun, leg]
        start, end = past.spans.start[begun, leg], past.spans.end[begun, leg]
        forgotten = grid.rank(line.ordered_at + self.windows[-1])

        def counted(
            rows: Ints, at: Floats, known: Floats, value: Floats, windows: list[int]
        ) -> Tally:
            ends = [np.minimum(grid.rank(at + window), forgotten[rows]) for window in windows]
            return tally(grid.rank(known), ends, np.rint(_UNITS * value), begun[rows])

        done = np.flatnonzero(np.isfinite(end))
        margin = usual[done].margin((end - start)[done]).clip(-_WIDEST_MARGIN, _WIDEST_MARGIN)
        ended_at = line.ordered_at[done] + end[done]
        finished = counted(done, ended_at, ended_at, margin, self.windows)

        # Of the orders still open at one checkpoint, a known share is usually open at the next.
        staying = 1 - _CHECKPOINTS
        chance = staying / np.append(1, staying[:-1])
        margins = legs.margin_at(leg, -np.log(staying))
        times = np.array([start, *(start + usual.duration(each) for each in margins)])
        followed = np.where(np.isfinite(end), np.inf, np.minimum(line.duration, line.watched))
        checkpoint, rows = np.nonzero((end > times[:-1]) & (times[1:] <= followed))
        when = times[checkpoint + 1, rows]
        at = known = line.ordered_at[rows] + when
        reach = self.windows[-1] // 2
        if leg > len(legs.names):
            # Only a later event of this name shows that the feed had got as far as the checkpoint.
            later = np.sort(ended_at[end[done] <= reach])
            known = np.append(later, np.inf)[later.searchsorted(at)]
        windows = [min(window, reach) for window in self.windows[:2]]
        stayed = (end[rows] > when) - chance[checkpoint]
        return [finished, counted(rows, at, known, stayed, windows)]


def _cells(past: Journeys, grid: TimeGrid, as_of: Ints, hashes: Hashes) -> Iterator[Cells]:
    ranks = grid.times.searchsorted(as_of)
    for values, wanted in zip(past.hashes.T, hashes.T, strict=True):
        yield Cells(values, wanted, ranks, len(grid.times))


def _means(cells: Cells, tallies: list[Tally]) -> Floats:
    """Of shape (measurements, cells). Each is drawn towards zero where it has few orders."""
    sums = (cells.sums(each) for each in tallies)
    return np.vstack([total / _UNITS / (count + _PRIOR_ORDERS) for total, count in sums])
