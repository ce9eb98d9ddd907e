"""Counts over recent orders at many moments at once, in time linear in the orders."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.ml.data.plain import Floats, Hashes, Ints, Mask

_PLACES_AN_ORDER = 64


@dataclass(frozen=True)
class Tally:
    """An order adds its `value` at the moments from rank `start` up to, but not at, rank `end`.

    Values are whole numbers, so that a sum is exact and does not depend on what else was summed.
    """

    orders: Ints
    start: Ints
    end: Ints
    value: Floats


class TimeGrid:
    """Some moments, in order. Ranks say which of them an event comes strictly before."""

    def __init__(self, moments: Ints) -> None:
        self.times = np.unique(moments)

    def rank(self, times: NDArray[np.number]) -> Ints:
        return self.times.searchsorted(times, side="right")


class Cells:
    """The pairs of a key's value and a moment that sums are wanted for."""

    def __init__(self, values: Hashes, wanted: Hashes, ranks: Ints, moment_count: int) -> None:
        known, codes = np.unique(np.concatenate([values, wanted]), return_inverse=True)
        # Each value has a stretch of one line, so that a single running sum serves them all.
        places = codes * (moment_count + 1)
        self._cells, self.of_wanted = np.unique(places[len(values) :] + ranks, return_inverse=True)
        self._places = places[: len(values)]
        # A table of every place is far quicker than a search, wherever it is small enough.
        self._dense: NDArray[np.int32] | None = None
        if (size := len(known) * (moment_count + 1)) <= _PLACES_AN_ORDER * len(values):
            runs = np.diff(self._cells, prepend=-1, append=size - 1)
            self._dense = np.repeat(np.arange(len(runs), dtype=np.int32), runs)

    @classmethod
    def of_every_value(cls, values: Hashes, moment_count: int) -> tuple[Hashes, "Cells"]:
        """The distinct values, and a cell for each of them at the first moment, then the next."""
        seen = np.unique(values)
        ranks = np.repeat(np.arange(moment_count), len(seen))
        return seen, cls(values, np.tile(seen, moment_count), ranks, moment_count)

    def sums(self, tally: Tally) -> tuple[Floats, Floats]:
        """For each cell, the sum of the values and the number of orders."""
        places = self._places[tally.orders]
        start, end = self._cell(places + tally.start), self._cell(places + tally.end)
        size = len(self._cells) + 1
        total = np.bincount(start, tally.value, size) - np.bincount(end, tally.value, size)
        count = np.bincount(start, minlength=size) - np.bincount(end, minlength=size)
        return total[:-1].cumsum(), count[:-1].cumsum().astype(float)

    def _cell(self, places: Ints) -> Ints:
        if self._dense is None:
            return self._cells.searchsorted(places)
        return self._dense.take(places).astype(np.int64)


def tally(start: Ints, end: Ints, value: Floats | Mask) -> Tally:
    orders = np.flatnonzero(start < end)
    return Tally(orders, start[orders], end[orders], value[orders].astype(float))
