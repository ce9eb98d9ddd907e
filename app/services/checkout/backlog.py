"""Live conditions for orders from the past, such as those of a retry queue.

A worker process keeps the past that it has read, and works out only the rows that each order uses.
Requests that wait together share one call to it. Where orders crowd into a short period, it also
sends that period's whole snapshots, so that the rest of them need no call at all.
"""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from app.domain.orders import Order
from app.ml.data.plain import Ints
from app.ml.features.encoding import Orders
from app.ml.features.past_conditions import OwnConditions, PastConditions
from app.services.checkout.group_commit import MOST_ORDERS_WAITING, GroupCommit, overloaded
from app.services.checkout.jobs import Job
from app.services.shared import conditions
from app.services.shared.installation import Installation
from app.services.shared.snapshot_cache import SnapshotCache, Snapshots
from app.services.shared.workers import Workers

# Corrections and late orders can change the past. So it is read again after a pause in the
# backlog, and from time to time during a long one.
_PAUSE_SECONDS, _LONGEST_SECONDS = 2, 300


class _Reading(NamedTuple):
    """Names one reading of the past. The worker keeps what it has read until this changes."""

    model_version: str
    revision: int
    started: float


@dataclass
class _Kept:
    reading: _Reading
    used: float
    snapshots: SnapshotCache = field(default_factory=SnapshotCache)


class Backlog:
    def __init__(self, worker: Workers) -> None:
        self._worker = worker
        self._groups = GroupCommit(self._look_up, "backlog")
        self._kept: _Kept | None = None
        self._orders = 0

    @contextmanager
    def counting(self, orders: int) -> Iterator[None]:
        """Limits the orders from the past that are under way."""
        if self._orders >= MOST_ORDERS_WAITING:
            raise overloaded()
        self._orders += orders
        try:
            yield
        finally:
            self._orders -= orders

    async def complete(self, job: Job) -> None:
        """Give the job all the conditions that it lacks."""
        installation, model = job.installation, job.serving.model
        assert model.plan
        job.supply(self._current(job).snapshots.get(model.version, job.lacking.values()))
        # The latest snapshots have been published, and reading them needs no worker.
        since = (installation.state.conditions_watermark or 0) - 2 * model.plan.step
        if latest := {at for at in job.lacking.values() if at > since}:
            job.supply(
                await asyncio.to_thread(conditions.published, installation, model.version, latest)
            )
        if job.lacking:
            await self._groups.submit(job, len(job.lacking))

    def _current(self, job: Job) -> _Kept:
        kept, now = self._kept, time.monotonic()
        version, revision = job.serving.model.version, job.installation.state.revision[0]
        if (
            kept is None
            or kept.reading[:2] != (version, revision)
            or now - kept.reading.started > _LONGEST_SECONDS
            or now - kept.used > _PAUSE_SECONDS
        ):
            self._kept = kept = _Kept(_Reading(version, revision, now), now)
        kept.used = max(kept.used, now)
        return kept

    def _look_up(self, jobs: list[Job]) -> list[None]:
        for (serving, zone), some in Job.grouped(jobs):
            # A group that failed is tried again, and some of its jobs may be complete by then.
            if not (wanted := [(job, n, at) for job in some for n, at in job.lacking.items()]):
                continue
            orders = [cast(Order, job.read[n]) for job, n, _ in wanted]
            columns, _ = serving.intake.columns(orders, zone)
            moments, kept = np.array([at for *_, at in wanted]), self._current(wanted[-1][0])
            # The time that the worker takes is no pause.
            kept.used = math.inf
            try:
                own, whole = self._worker.wait_for(_work_out, kept.reading, columns, moments)
            finally:
                kept.used = time.monotonic()
            kept.snapshots.add(serving.model.version, whole)
            for (job, n, _), snapshot in zip(wanted, own.snapshots(), strict=True):
                job.snapshots[n] = snapshot
                del job.lacking[n]
        return [None] * len(jobs)


_in_this_worker: dict[_Reading, PastConditions] = {}


def _work_out(
    installation: Installation, reading: _Reading, orders: Orders, moments: Ints
) -> tuple[OwnConditions, Snapshots]:
    """The orders' conditions, and the whole snapshots of periods that have become crowded."""
    if reading not in _in_this_worker:
        model = installation.models.load(reading.model_version)
        assert model.scorer.features
        _in_this_worker.clear()
        _in_this_worker[reading] = PastConditions(
            model.scorer.features, lambda period: conditions.past(installation, model, [period])
        )
    watermark = installation.state.conditions_watermark or 0
    return _in_this_worker[reading].of_orders(orders, moments, watermark)
