"""Counts over recent orders at many moments at once, in time linear in the orders."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.ml.data.plain import Floats, Hashes, Ints, Mask

_PLACES_AN_ORDER = 64
_ONE_ORDER = 2.0**31
"""Exact for up to 4 million orders in a cell, with values up to 256 either way."""


@dataclass(frozen=True)
class Tally:
    """An order adds its `value` at the moments from rank `start` up to, but not at, its end.

    Values are whole numbers, so that a sum is exact and does not depend on what else was summed.
    """

    orders: Ints
    start: Ints
    ends: list[Ints]
    """One for each window."""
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
        """The sum of the values and the number of orders, each of shape (windows, cells)."""
        places = self._places[tally.orders]
        # One whole number holds both the count and the sum, which halves the work.
        packed = tally.value + _ONE_ORDER

        def changes(ranks: Ints) -> Floats:
            cells = self._cell(places + ranks)
            return np.asarray(np.bincount(cells, packed, len(self._cells) + 1)[:-1], float)

        started = changes(tally.start)
        both = np.array([(started - changes(end)).cumsum() for end in tally.ends])
        count = np.rint(both / _ONE_ORDER)
        return both - count * _ONE_ORDER, count

    def _cell(self, places: Ints) -> Ints:
        if self._dense is None:
            return self._cells.searchsorted(places)
        return self._dense.take(places).astype(np.int64)


def tally(start: Ints, ends: list[Ints], value: Floats | Mask, orders: Ints | None = None) -> Tally:
    """The arrays have one entry for each of `orders`, or by default for each past order."""
    used = np.flatnonzero(start < np.max(ends, axis=0))
    start = start[used]
    ends = [np.maximum(end[used], start) for end in ends]
    return Tally(used if orders is None else orders[used], start, ends, value[used].astype(float))
