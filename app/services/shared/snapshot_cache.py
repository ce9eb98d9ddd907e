"""The snapshots of live conditions that a process keeps in memory."""

from collections import OrderedDict
from collections.abc import Iterable
from threading import Lock
from typing import TypeAlias

from app.domain.times import Instant
from app.ml.features.snapshot import Snapshot

Snapshots: TypeAlias = dict[Instant, Snapshot]

_MOST_BYTES = 24 * 2**20


class SnapshotCache:
    """By model version and time. When it is full, those that were added first are dropped."""

    def __init__(self) -> None:
        self._cache: OrderedDict[tuple[str, Instant], Snapshot] = OrderedDict()
        self._bytes = 0
        self._changing = Lock()

    def get(self, version: str, times: Iterable[Instant]) -> Snapshots:
        return {at: found for at in times if (found := self._cache.get((version, at)))}

    def add(self, version: str, snapshots: Snapshots) -> Snapshots:
        with self._changing:
            for at, snapshot in snapshots.items():
                if self._cache.setdefault((version, at), snapshot) is snapshot:
                    self._bytes += snapshot.nbytes
            while self._bytes > _MOST_BYTES and len(self._cache) > 2:
                self._bytes -= self._cache.popitem(last=False)[1].nbytes
        return snapshots
