"""Live conditions at any moments of the past, for a few orders at a time.

A snapshot holds every value of every key, which is wasteful when each order has another moment. So
the past is read once, in blocks. The conditions of a block's most common values are worked out for
all its moments together. Any other value has few orders, and is worked out from them on request.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from app.domain.period import Period
from app.domain.times import Instant
from app.ml.data.plain import Hashes, Ints, Mask, Rows
from app.ml.features.conditions import Conditions
from app.ml.features.encoding import Orders, look_up
from app.ml.features.rows import Features
from app.ml.features.snapshot import CONDITIONS, Snapshot
from app.ml.features.timeline import Past

_CELLS_A_BLOCK = 150_000
"""Moments times common values."""
_MOST_BYTES = 256 * 2**20
_MOST_MOMENTS_A_PERIOD = 32
_CROWD = 100
"""After this many orders of one short period, its whole snapshots are the cheaper way."""


class OwnConditions(NamedTuple):
    """For each order, the part of its snapshot that it uses."""

    known: Mask
    hashes: Hashes
    """Of shape (orders, keys), with each row sorted."""
    rows: Rows
    """Of shape (orders, keys + 1, conditions). As in a snapshot, each order's last row is zeros."""

    @classmethod
    def of(cls, known: Mask, hashes: Hashes, rows: Rows) -> "OwnConditions":
        order = hashes.argsort(axis=1)
        in_order = np.zeros((len(rows), rows.shape[1] + 1, CONDITIONS), np.float32)
        in_order[:, :-1] = np.take_along_axis(rows, order[:, :, None], axis=1)
        return cls(known, np.take_along_axis(hashes, order, axis=1), in_order)

    def snapshots(self) -> list[Snapshot | None]:
        return [
            Snapshot(hashes, rows) if known else None
            for known, hashes, rows in zip(self.known, self.hashes, self.rows, strict=True)
        ]


@dataclass(frozen=True)
class _Block:
    moments: Ints
    past: Past
    known: Mask
    common: Hashes
    """Sorted."""
    table: Rows
    """Of shape (moments, common values, conditions)."""
    rare: Hashes
    """Sorted, with one entry for each order that has the value."""
    order_of_rare: Ints
    periods: Ints
    """For each moment, the short period that it belongs to."""
    requests: Ints
    """For each short period, how many orders have asked about it."""

    @classmethod
    def of(cls, conditions: Conditions, past: Past, moments: Ints) -> "_Block":
        values, first, counts = np.unique(past.hashes, return_index=True, return_counts=True)
        key_count = past.hashes.shape[1]
        chosen = np.sort(np.argsort(-counts, kind="stable")[: _CELLS_A_BLOCK // len(moments)])
        common, keys = values[chosen], first[chosen] % key_count
        known = conditions.known(past, moments)
        table = np.zeros((len(moments), len(common), CONDITIONS), np.float32)
        if known.any():
            table[known] = _table(conditions, past, moments[known], common, keys)
        every = past.hashes.ravel()
        rare = np.flatnonzero(~np.isin(every, common))
        rare = rare[every[rare].argsort()]
        length = np.clip(_CELLS_A_BLOCK // (len(values) + 1), 1, _MOST_MOMENTS_A_PERIOD)
        periods = np.arange(len(moments)) // length
        return cls(
            moments=moments,
            past=past,
            known=known,
            common=common,
            table=table,
            rare=every[rare],
            order_of_rare=rare // key_count,
            periods=periods,
            requests=np.zeros(periods[-1] + 1, np.int64),
        )

    @cached_property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in _arrays(self))

    def note_requests(self, ranks: Ints) -> Ints:
        """Returns the moments of the periods that these requests make crowded."""
        was_quiet = self.requests < _CROWD
        np.add.at(self.requests, self.periods[ranks], 1)
        return self.moments[(was_quiet & (self.requests >= _CROWD))[self.periods]]

    def orders_with(self, values: Hashes) -> Ints:
        rare = np.unique(values)
        starts, ends = self.rare.searchsorted(rare), self.rare.searchsorted(rare, side="right")
        runs = (self.order_of_rare[start:end] for start, end in zip(starts, ends, strict=True))
        return np.unique(np.concatenate([self.order_of_rare[:0], *runs]))


class PastConditions:
    """It keeps what it has read. When it is full, the block that was used longest ago goes."""

    def __init__(self, features: Features, read: Callable[[Period], pl.DataFrame]) -> None:
        """`read` gives the orders that were placed in a period, oldest first."""
        assert features.conditions
        self._features, self._conditions, self._read = features, features.conditions, read
        self._blocks: dict[int, _Block] = {}

    def of_orders(
        self, orders: Orders, as_of: Ints, watermark: Instant
    ) -> tuple[OwnConditions, dict[Instant, Snapshot]]:
        """The orders' conditions at the moments `as_of`, of shape (orders,).

        Beside them come checkout's whole snapshots of the periods that have just become crowded.
        """
        conditions = self._conditions
        hashes = conditions.keys.of(self._features.encoder.encode(orders).parts)
        known, is_rare = np.zeros(len(as_of), bool), np.zeros(hashes.shape, bool)
        rows = np.zeros((*hashes.shape, CONDITIONS), np.float32)
        numbers, pasts = as_of // conditions.plan.lookback, []
        whole: dict[Instant, Snapshot] = {}
        for number in np.unique(numbers).tolist():
            here = np.flatnonzero(numbers == number)
            block = self._block(int(as_of[here].max()), watermark)
            ranks, wanted = block.moments.searchsorted(as_of[here]), hashes[here]
            if (crowded := block.note_requests(ranks)).size:
                taken = conditions.snapshots(block.past, crowded, None)
                whole.update(zip(crowded.tolist(), taken, strict=True))
            known[here] = is_known = block.known[ranks]
            if not is_known.any():
                continue
            places = look_up(block.common, np.append(np.arange(len(block.common)), -1), wanted)
            rows[here] = block.table[ranks[:, None], places]
            is_rare[here] = rare = (places < 0) & is_known[:, None]
            if rare.any():
                pasts.append(_set_apart(block.past, block.orders_with(wanted[rare]), number))
        if (some := np.flatnonzero(is_rare.any(axis=1))).size:
            apart = hashes[some] + numbers[some, None].astype(np.uint64)
            found = conditions.at(_array_by_array(np.concatenate, pasts), as_of[some], apart)
            rows[is_rare] = found.reshape(*apart.shape, CONDITIONS)[is_rare[some]]
        return OwnConditions.of(known, hashes, rows), whole

    def _block(self, as_of: Instant, watermark: Instant) -> _Block:
        """A block ends at the watermark, so it is read again if a later moment is asked for."""
        plan = self._conditions.plan
        number = as_of // plan.lookback
        block = self._blocks.pop(number, None)
        if block is None or block.moments[-1] < as_of:
            start = number * plan.lookback
            end = min(start + plan.lookback, max(watermark, as_of) + 1)
            past = self._features.past(
                self._conditions, self._read(Period(start - plan.lookback, end))
            )
            block = _Block.of(self._conditions, past, np.arange(start, end, plan.step))
            room = _MOST_BYTES - block.nbytes
            while self._blocks and sum(each.nbytes for each in self._blocks.values()) > room:
                del self._blocks[next(iter(self._blocks))]
        self._blocks[number] = block
        return block


def _table(conditions: Conditions, past: Past, moments: Ints, values: Hashes, keys: Ints) -> Rows:
    """Of shape (moments, values, conditions). `keys` says which key each value belongs to."""
    places = np.zeros(len(values), np.int64)
    for key in np.unique(keys):
        places[keys == key] = np.arange(np.count_nonzero(keys == key))
    # The values are dealt out to as few imaginary orders as can hold them all.
    orders = np.zeros((places.max() + 1, past.hashes.shape[1]), np.uint64)
    orders[places, keys] = values
    found = conditions.at(past, moments.repeat(len(orders)), np.tile(orders, (len(moments), 1)))
    return found.reshape(len(moments), *orders.shape, CONDITIONS)[:, places, keys]


def _set_apart(past: Past, orders: Ints, block: int) -> Past:
    """Neighbouring blocks share orders. With other hashes in each block, none counts twice."""
    some: Past = _array_by_array(lambda arrays: arrays[0][orders], [past])
    return replace(some, hashes=some.hashes + np.uint64(block))


def _array_by_array(combine: Callable[[Any], Any], parts: Sequence[Any]) -> Any:
    """From dataclasses of arrays, one in which each array combines the matching arrays of all."""
    if not is_dataclass(first := parts[0]):
        return combine(parts)
    matching = ([getattr(part, each.name) for part in parts] for each in fields(first))
    return type(first)(*(_array_by_array(combine, arrays) for arrays in matching))  # type: ignore[misc]


def _arrays(whole: Any) -> list[Any]:
    if not is_dataclass(whole):
        return [whole]
    return [array for each in fields(whole) for array in _arrays(getattr(whole, each.name))]
