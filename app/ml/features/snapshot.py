"""Live conditions at one moment, for every value of every key."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.ml.data.plain import Hashes, Rows

PRESSURE, RECENT_DELAY, LATEST_DELAY, OVERDUE, SLOW, LATE = range(6)
"""The columns of a key's conditions. Pressure is its whole effect on the log odds of lateness."""
CONDITIONS = 6


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    hashes: Hashes
    """Sorted. Empty when the conditions are unknown."""
    rows: Rows
    """One for each hash, then one of zeros: a value with no recent orders has nothing to tell."""

    @classmethod
    def of(cls, hashes: Hashes, rows: Rows) -> Self:
        return cls(hashes, np.concatenate([rows, np.zeros((1, CONDITIONS), np.float32)]))

    @classmethod
    def unknown(cls) -> Self:
        return cls.of(np.empty(0, np.uint64), np.empty((0, CONDITIONS), np.float32))

    @property
    def known(self) -> bool:
        return len(self.hashes) > 0

    @property
    def nbytes(self) -> int:
        return self.hashes.nbytes + self.rows.nbytes

    def to_bytes(self) -> bytes:
        body = self.hashes.astype("<u8").tobytes() + self.rows[:-1].astype("<f4").tobytes()
        return zlib.compress(body, level=1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        body = zlib.decompress(data)
        count = len(body) // (8 + 4 * CONDITIONS)
        rows = np.frombuffer(body, "<f4", offset=8 * count).reshape(count, CONDITIONS)
        return cls.of(np.frombuffer(body, "<u8", count).copy(), rows)


def users_of(snapshots: Sequence[Snapshot | None]) -> list[tuple[Snapshot, slice | list[int]]]:
    """Each snapshot whose conditions are known, with the orders that use it."""
    if snapshots and snapshots.count(first := snapshots[0]) == len(snapshots):
        return [(first, slice(None))] if first and first.known else []
    users: dict[Snapshot | None, list[int]] = {}
    for place, snapshot in enumerate(snapshots):
        users.setdefault(snapshot, []).append(place)
    return [(each, places) for each, places in users.items() if each and each.known]
