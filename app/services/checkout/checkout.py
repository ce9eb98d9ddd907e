"""An order's way through checkout: read it, score it, store its decision, and answer."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from app.domain import times
from app.domain.decisions import Decision
from app.domain.orders import Order
from app.domain.times import Instant
from app.errors import BadInput, LatecallError, NoModel, TooLarge
from app.ml.features.snapshot import Snapshot
from app.ml.registry.model import Model
from app.services.checkout import deciding, retries
from app.services.checkout.group_commit import GroupCommit
from app.services.checkout.scoring import ScoredOrder, ServingModel, snapshot_of_each
from app.services.shared import conditions
from app.services.shared.installation import NO_MODEL, Installation, LiveInstallation, Outdated
from app.services.shared.order_schema import promise_text
from app.services.shared.snapshot_cache import Snapshots
from app.services.shared.workers import Workers
from app.store import refusals

log = logging.getLogger(__name__)
Answer: TypeAlias = Decision | LatecallError
Result = TypeVar("Result")

# A request with more orders than this is read in a thread, so that single orders need not wait.
_READ_AT_ONCE = 200


@dataclass(slots=True, kw_only=True)
class Job:
    """One request's orders, read under one model and one view of the installation."""

    serving: ServingModel
    installation: Installation
    sent: Sequence[Any]
    needs_id: bool
    read: list[Order | LatecallError]
    valid: list[Order]
    snapshot_times: dict[Instant, Instant]
    snapshots: Snapshots

    @property
    def missing_snapshots(self) -> set[Instant]:
        return set(self.snapshot_times.values()) - self.snapshots.keys()

    @property
    def conditions(self) -> list[Snapshot | None]:
        return snapshot_of_each(self.valid, self.snapshot_times, self.snapshots)


class Checkout:
    def __init__(self, live: LiveInstallation, snapshot_worker: Workers) -> None:
        self._live = live
        self._snapshot_worker = snapshot_worker
        self._stored = GroupCommit(self._score_and_store, "checkout")
        self._dry = GroupCommit(self._score_only, "dry-runs")
        self._refused: Counter[str] = Counter()
        self._serving: ServingModel | None = None
        self.model_trouble: str | None = None
        """Why the active model is not the one that is serving, if it is not."""

    @property
    def model(self) -> Model | None:
        return self._serving.model if self._serving else None

    def serving(self) -> ServingModel:
        if self._serving is None:
            raise NoModel(self.model_trouble or NO_MODEL)
        return self._serving

    def follow_active_model(self) -> None:
        """The old model serves until the new one is loaded, and stays if loading fails."""
        installation, trouble = self._live.latest, None
        version = installation.state.model_version
        if version and not (self.model and self.model.version == version):
            try:
                self._serving = ServingModel.of(installation.models.load(version))
                log.info("model in use", extra={"model_version": version})
            except LatecallError as error:
                trouble = error.detail
                if trouble != self.model_trouble:
                    log.error(trouble)
        self.model_trouble = trouble

    async def answer(self, sent: Sequence[Any], *, dry_run: bool = False) -> list[Answer]:
        """One answer for each order. A bad order changes nothing for the others."""
        job = await self._read_without_blocking(sent, needs_id=not dry_run)
        if dry_run:
            return await self._dry.submit(await self._with_snapshots(job), len(sent))
        return await self.decide(job)

    def refuse_if_full(self) -> None:
        """Lets a large request be refused before any work is spent on it."""
        self._stored.refuse_if_full()
        self._dry.refuse_if_full()

    def read(self, sent: Sequence[Any], *, needs_id: bool = True) -> Job:
        return self._read(self.serving(), self._live.latest, sent, needs_id)

    async def decide(self, job: Job) -> list[Answer]:
        """Returns once the decisions are on disk."""
        answers = await self._stored.submit(await self._with_snapshots(job), len(job.sent))
        if len(job.valid) < len(job.sent):
            self._count_refusals(answers)
        return answers

    async def suggest(self, sent: Sequence[Any]) -> list[str | None]:
        """For each order, the earliest promise that would not alert."""
        job = await self._with_snapshots(await self._read_without_blocking(sent, needs_id=False))
        model, policy = job.serving.model, job.installation.policy

        def earliest() -> list[str | None]:
            columns, _ = job.serving.intake.columns(job.valid, policy.timezone)
            own = (policy.with_prices(order.prices).effective_threshold for order in job.valid)
            found = iter(model.scorer.suggest(columns, job.conditions, np.fromiter(own, float)))
            promises = [next(found) if isinstance(order, Order) else None for order in job.read]
            return [
                promise_text(p, model.manifest, policy.timezone) if p else None for p in promises
            ]

        return await asyncio.to_thread(earliest) if job.valid else [None] * len(sent)

    def store_refusals(self) -> None:
        """For the monitor. Refusals are counted in memory, so that many cause few writes."""
        counts, self._refused = self._refused, Counter()
        if counts:
            with self._live.database.write() as connection:
                refusals.add(connection, counts, times.now())

    def _read(
        self, serving: ServingModel, installation: Installation, sent: Sequence[Any], needs_id: bool
    ) -> Job:
        read = serving.read(sent, installation.policy, times.now(), needs_id=needs_id)
        valid = [order for order in read if type(order) is Order]
        wanted = serving.snapshot_times(valid, installation.state.conditions_watermark)
        return Job(
            serving=serving,
            installation=installation,
            sent=sent,
            needs_id=needs_id,
            read=read,
            valid=valid,
            snapshot_times=wanted,
            snapshots=installation.snapshots.get(serving.model.version, wanted.values()),
        )

    async def _read_without_blocking(self, sent: Sequence[Any], *, needs_id: bool) -> Job:
        if len(sent) > _READ_AT_ONCE:
            return await asyncio.to_thread(self.read, sent, needs_id=needs_id)
        return self.read(sent, needs_id=needs_id)

    async def _with_snapshots(self, job: Job) -> Job:
        if not (missing := job.missing_snapshots):
            return job
        version, database = job.serving.model.version, self._live.database
        found = await asyncio.to_thread(conditions.published, database, version, missing)
        # The newest snapshot is always published. Only an order from the past needs another.
        if unpublished := sorted(missing - found.keys()):
            found |= await self._snapshot_worker.run(conditions.take, version, unpublished)
        fetched = job.installation.snapshots.add(version, found)
        return replace(job, snapshots=job.snapshots | fetched)

    def _up_to_date(self, job: Job, installation: Installation) -> Job:
        """The time zone or the watermark may have changed since the job was read."""
        if job.installation is installation:
            return job
        again = self._read(job.serving, installation, job.sent, job.needs_id)
        snapshots = job.snapshots | again.snapshots
        missing = again.missing_snapshots - snapshots.keys()
        loaded = conditions.load(installation, job.serving.model.version, missing)
        return replace(again, snapshots=snapshots | loaded)

    def _score(
        self, jobs: list[Job], installation: Installation
    ) -> list[ScoredOrder | LatecallError]:
        """One result for each order that was sent, job after job."""
        results: list[ScoredOrder | LatecallError] = []
        current = (self._up_to_date(job, installation) for job in jobs)
        for serving, same_model in groupby(current, lambda job: job.serving):
            some = list(same_model)
            orders = [order for job in some for order in job.valid]
            snapshots = [snapshot for job in some for snapshot in job.conditions]
            scored = serving.score(orders, snapshots, installation.policy.timezone)
            results += _in_place_of_valid((each for job in some for each in job.read), scored)
        return results

    def _score_only(self, jobs: list[Job]) -> list[list[Answer]]:
        installation = self._live.latest
        results = self._score(jobs, installation)
        scored = [each for each in results if type(each) is ScoredOrder]
        return _by_job(jobs, _in_place_of_valid(results, deciding.dry_run(installation, scored)))

    def _score_and_store(self, jobs: list[Job]) -> list[list[Answer]]:
        installation = self._live.latest
        while True:
            results = self._score(jobs, installation)
            scored = [each for each in results if type(each) is ScoredOrder]
            try:
                stored = deciding.store(installation, scored)
            except Outdated:
                installation = self._live.refresh()
            else:
                sent = [one for job in jobs for one in job.sent]
                found = _in_place_of_valid(results, stored)
                return _by_job(jobs, retries.answer_known_orders(installation, sent, found))

    def _count_refusals(self, answers: list[Answer]) -> None:
        """Only names from the schema are kept, because any other might be a customer's details."""
        known = {"order_id", "ordered_at", "promised_at", "contact", "costs"}
        known.update(field.name for field in self.serving().model.fields)
        for answer in answers:
            if isinstance(answer, BadInput | TooLarge):
                faults = answer.extras.get("errors", ())
                at_fault = {next(iter(fault["loc"]), "") for fault in faults}
                self._refused.update(at_fault & known or ["another field"])


def _in_place_of_valid(
    inputs: Iterable[object], results: Iterable[Result]
) -> list[Result | LatecallError]:
    """The errors among `inputs` stay, and each other input is replaced by the next result."""
    following = iter(results)
    return [each if isinstance(each, LatecallError) else next(following) for each in inputs]


def _by_job(jobs: list[Job], answers: Iterable[Answer]) -> list[list[Answer]]:
    following: Iterator[Answer] = iter(answers)
    return [list(islice(following, len(job.sent))) for job in jobs]
