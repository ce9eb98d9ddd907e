"""The snapshots of live conditions that a serving process keeps in memory."""

import asyncio
from collections import OrderedDict
from collections.abc import Collection, Iterable
from threading import Lock
from typing import TypeAlias

from app.domain.times import Instant
from app.ml.features.snapshot import Snapshot
from app.services.shared import conditions
from app.services.shared.installation import LiveInstallation
from app.services.shared.workers import Workers

Snapshots: TypeAlias = dict[Instant, Snapshot]

_MOST_BYTES = 24 * 2**20


class SnapshotCache:
    """The newest snapshot is always in the database before an order needs it.

    Only an order from the past can need one that is not, and a worker process then takes it.
    """

    def __init__(self, live: LiveInstallation, workers: Workers) -> None:
        self._live = live
        self._workers = workers
        self._cache: OrderedDict[tuple[str, Instant], Snapshot] = OrderedDict()
        self._bytes = 0
        self._changing = Lock()

    def in_memory(self, version: str, times: Iterable[Instant]) -> Snapshots:
        return {at: found for at in times if (found := self._cache.get((version, at)))}

    async def fetch(self, version: str, times: Collection[Instant]) -> Snapshots:
        found = await asyncio.to_thread(conditions.published, self._live.database, version, times)
        if missing := sorted(set(times) - found.keys()):
            found |= await self._workers.run(conditions.take, version, missing)
        return self._remember(version, found)

    def load(self, version: str, times: Collection[Instant]) -> Snapshots:
        """Like `fetch`, but in the calling thread."""
        found = self.in_memory(version, times)
        missing = [at for at in times if at not in found]
        return found | self._remember(version, conditions.load(self._live.latest, version, missing))

    def _remember(self, version: str, taken: dict[Instant, bytes]) -> Snapshots:
        snapshots = {at: Snapshot.from_bytes(data) for at, data in taken.items()}
        with self._changing:
            for at, snapshot in snapshots.items():
                if self._cache.setdefault((version, at), snapshot) is snapshot:
                    self._bytes += snapshot.nbytes
            while self._bytes > _MOST_BYTES and len(self._cache) > 2:
                self._bytes -= self._cache.popitem(last=False)[1].nbytes
        return snapshots
