"""How much longer than usual each leg has been taking lately, for each seller, area or route.

A leg that ends in an event is measured only by the events that came. A feed of events that has
stopped therefore gives no measurements, and does not make orders look slow.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.ml.data.plain import Floats, Hashes, Ints, Plain, Rows
from app.ml.features.encoding import Keys, digest, look_up
from app.ml.features.legs import Legs, Spans, Usual
from app.ml.features.snapshot import CONDITIONS, Snapshot, users_of
from app.ml.features.tallies import Cells, Tally, TimeGrid
from app.ml.features.timeline import Timeline

_CHECKPOINTS = np.array([0.25, 0.5, 0.75, 0.9])
"""The shares of orders that have finished a leg by each of its checkpoints."""
_UNITS = 64
_WIDEST_MARGIN = 4
_PRIOR_ORDERS = 5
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
            np.array([_mean(cells, each) for each in tallies], np.float32).T[cells.of_wanted]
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
            sum(weight * _mean(cells, each) for weight, each in zip(weights, of_leg, strict=False))
            for weights, of_leg in zip(self.weights[:, key], tallies, strict=True)
        ]
        return np.array(shifts, np.float32).T[cells.of_wanted]

    def _tallies(self, legs: Legs, past: Journeys, leg: int, grid: TimeGrid) -> list[Tally]:
        """The margins of finished legs in each window, then how open ones passed checkpoints."""
        begun = np.flatnonzero(np.isfinite(past.spans.start[:, leg]))
        line, usual = past.timeline[begun], past.usual[begun, leg]
        start, end = past.spans.start[begun, leg], past.spans.end[begun, leg]
        forgotten = grid.rank(line.ordered_at + self.windows[-1])

        def in_windows(rows: Ints, when: Floats, value: Floats, windows: list[int]) -> list[Tally]:
            at, value = line.ordered_at[rows] + when, np.rint(_UNITS * value)
            first = grid.rank(at)
            ends = (grid.rank(at + window).clip(first, None) for window in windows)
            last = np.maximum(forgotten[rows], first)
            return [Tally(begun[rows], first, np.minimum(each, last), value) for each in ends]

        done = np.flatnonzero(np.isfinite(end))
        margin = usual[done].margin((end - start)[done]).clip(-_WIDEST_MARGIN, _WIDEST_MARGIN)
        tallies = in_windows(done, end[done], margin, self.windows)
        if leg > len(legs.names):
            return tallies

        # Of the orders still open at one checkpoint, a known share is usually open at the next.
        staying = 1 - _CHECKPOINTS
        chance = staying / np.append(1, staying[:-1])
        margins = legs.margin_at(leg, -np.log(staying))
        times = np.array([start, *(start + usual.duration(each) for each in margins)])
        checkpoint, rows = np.nonzero((end > times[:-1]) & (times[1:] <= line.watched))
        when = times[checkpoint + 1, rows]
        return tallies + in_windows(
            rows, when, (end[rows] > when) - chance[checkpoint], self.windows[:-1]
        )


def _cells(past: Journeys, grid: TimeGrid, as_of: Ints, hashes: Hashes) -> Iterator[Cells]:
    ranks = grid.times.searchsorted(as_of)
    for values, wanted in zip(past.hashes.T, hashes.T, strict=True):
        yield Cells(values, wanted, ranks, len(grid.times))


def _mean(cells: Cells, tally: Tally) -> Floats:
    total, count = cells.sums(tally)
    return total / _UNITS / (count + _PRIOR_ORDERS)
