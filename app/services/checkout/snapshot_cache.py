"""The snapshots of live conditions that a serving process keeps in memory."""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock
from typing import TYPE_CHECKING

from app.domain.times import Instant
from app.ml.features.snapshot import Snapshot
from app.services.checkout.intake import Order
from app.services.shared.conditions import take
from app.services.shared.installation import Installation
from app.services.shared.workers import Workers
from app.store import snapshots

if TYPE_CHECKING:
    from app.ml.registry.model import Model

_CACHE_BYTES = 24 * 2**20


class SnapshotCache:
    """A serving process's snapshots. The newest is always stored before it is needed.

    Only an order from the past can need one that is not, and a worker then takes it.
    """

    def __init__(self, site: Installation, workers: Workers) -> None:
        self._site = site
        self._workers = workers
        self._cache: OrderedDict[tuple[str, Instant], Snapshot] = OrderedDict()
        self._bytes = 0
        self._changing = Lock()

    def attach_cached(
        self, model: "Model", orders: Sequence[Order], watermark: Instant | None
    ) -> dict[Instant, list[Order]]:
        """Returns the orders whose snapshot is not in memory, by its time."""
        missing: dict[Instant, list[Order]] = {}
        placed_at = as_of = snapshot = None
        for order in orders:
            if order.ordered_at != placed_at:
                as_of = model.as_of(placed_at := order.ordered_at, watermark)
                snapshot = None if as_of is None else self._cache.get((model.version, as_of))
            order.conditions = snapshot
            if snapshot is None and as_of is not None:
                missing.setdefault(as_of, []).append(order)
        return missing

    async def attach_fetched(self, model: "Model", missing: dict[Instant, list[Order]]) -> None:
        if unstored := await asyncio.to_thread(self._attach_stored, model, missing):
            taken = await self._workers.run(take, model.version, unstored)
            for as_of, snapshot in zip(unstored, taken, strict=True):
                self._attach(model, as_of, snapshot, missing[as_of])

    def attach_now(
        self, model: "Model", orders: Sequence[Order], watermark: Instant | None
    ) -> None:
        """For the moment when the watermark has moved since the orders were read."""
        missing = self.attach_cached(model, orders, watermark)
        if unstored := self._attach_stored(model, missing):
            taken = take(self._site, model.version, unstored)
            for as_of, snapshot in zip(unstored, taken, strict=True):
                self._attach(model, as_of, snapshot, missing[as_of])

    def _attach_stored(self, model: "Model", missing: dict[Instant, list[Order]]) -> list[Instant]:
        unstored = []
        with self._site.database.read() as connection:
            for as_of, orders in sorted(missing.items()):
                if (snapshot := snapshots.get(connection, model.version, as_of)) is None:
                    unstored.append(as_of)
                else:
                    self._attach(model, as_of, snapshot, orders)
        return unstored

    def _attach(self, model: "Model", as_of: Instant, taken: bytes, orders: list[Order]) -> None:
        snapshot = Snapshot.from_bytes(taken)
        for order in orders:
            order.conditions = snapshot
        with self._changing:
            if self._cache.setdefault((model.version, as_of), snapshot) is snapshot:
                self._bytes += snapshot.nbytes
            while self._bytes > _CACHE_BYTES and len(self._cache) > 2:
                self._bytes -= self._cache.popitem(last=False)[1].nbytes
