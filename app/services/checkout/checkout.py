"""An order's way through checkout: read it, score it, store its decision, and answer."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from app.domain import times
from app.domain.decisions import Decision
from app.domain.orders import Order
from app.errors import BadInput, LatecallError, NoModel, TooLarge
from app.ml.registry.model import Model
from app.services.checkout import deciding, retries
from app.services.checkout.backlog import Backlog
from app.services.checkout.group_commit import GroupCommit
from app.services.checkout.jobs import Job
from app.services.checkout.scoring import ScoredOrder, ServingModel
from app.services.shared.installation import NO_MODEL, LiveInstallation, Outdated
from app.services.shared.order_schema import promise_text
from app.services.shared.workers import Workers
from app.store import refusals

log = logging.getLogger(__name__)
Answer: TypeAlias = Decision | LatecallError
Result = TypeVar("Result")

# A request with more orders than this is read in a thread, so that single orders need not wait.
_READ_AT_ONCE = 200
# A batch from the past is stored in pieces of this size, so that live orders get in between.
_OLD_ORDERS_AT_ONCE = 100


class Checkout:
    def __init__(self, live: LiveInstallation, backlog_worker: Workers) -> None:
        self._live = live
        self._backlog = Backlog(backlog_worker)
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
            return await self._dry.submit(await self._with_conditions(job), len(sent))
        return await self.decide(job)

    def refuse_if_full(self) -> None:
        """Lets a large request be refused before any work is spent on it."""
        self._stored.refuse_if_full()
        self._dry.refuse_if_full()

    def read(self, sent: Sequence[Any], *, needs_id: bool = True) -> Job:
        return Job.of(self.serving(), self._live.latest, sent, needs_id)

    async def decide(self, job: Job) -> list[Answer]:
        """Returns once the decisions are on disk."""
        if len(job.sent) <= _OLD_ORDERS_AT_ONCE or not job.from_the_past():
            return await self._decide(job)
        answers: list[Answer] = []
        with self._backlog.counting(count := len(job.sent)):
            for start in range(0, count, _OLD_ORDERS_AT_ONCE):
                answers += await self._decide(job.part(range(count)[start:][:_OLD_ORDERS_AT_ONCE]))
        return answers

    async def suggest(self, sent: Sequence[Any]) -> list[str | None]:
        """For each order, the earliest promise that would not alert."""
        job = await self._with_conditions(await self._read_without_blocking(sent, needs_id=False))
        model, policy = job.serving.model, job.installation.policy
        orders, snapshots = Job.valid_orders([job])

        def earliest() -> list[str | None]:
            columns, _ = job.serving.intake.columns(orders, policy.timezone)
            own = (policy.with_prices(order.prices).effective_threshold for order in orders)
            found = iter(model.scorer.suggest(columns, snapshots, np.fromiter(own, float)))
            promises = [next(found) if isinstance(order, Order) else None for order in job.read]
            return [
                promise_text(p, model.manifest, policy.timezone) if p else None for p in promises
            ]

        return await asyncio.to_thread(earliest) if orders else [None] * len(sent)

    def store_refusals(self) -> None:
        """For the monitor. Refusals are counted in memory, so that many cause few writes."""
        counts, self._refused = self._refused, Counter()
        if counts:
            with self._live.database.write() as connection:
                refusals.add(connection, counts, times.now())

    async def _read_without_blocking(self, sent: Sequence[Any], *, needs_id: bool) -> Job:
        if len(sent) > _READ_AT_ONCE:
            return await asyncio.to_thread(self.read, sent, needs_id=needs_id)
        return self.read(sent, needs_id=needs_id)

    async def _decide(self, job: Job) -> list[Answer]:
        while True:
            answers = await self._stored.submit(await self._with_conditions(job), len(job.sent))
            if answers is not None:
                break
            job = await self._read_without_blocking(job.sent, needs_id=job.needs_id)
        if set(map(type, job.read)) != {Order}:
            self._count_refusals(answers)
        return answers

    async def _with_conditions(self, job: Job) -> Job:
        if job.lacking:
            await self._backlog.complete(job)
        return job

    def _score_only(self, jobs: list[Job]) -> list[list[Answer]]:
        results = _score(jobs)
        scored = [each for each in results if type(each) is ScoredOrder]
        decisions = deciding.dry_run(self._live.latest, scored)
        return list(_by_job(jobs, _in_place_of_valid(results, decisions)))

    def _score_and_store(self, jobs: list[Job]) -> list[list[Answer] | None]:
        """None for a job that has to be read again, as the policy or its conditions have changed.

        That is left to its caller, because every other order waits for this thread.
        """
        installation, scored_for = self._live.latest, None
        while True:
            holds = [job.holds_under(installation) for job in jobs]
            if holds != scored_for:
                current, scored_for = list(compress(jobs, holds)), holds
                results = _score(current)
            try:
                stored = deciding.store(
                    installation, [each for each in results if type(each) is ScoredOrder]
                )
                break
            except Outdated:
                installation = self._live.refresh()
        sent = [one for job in current for one in job.sent]
        found = _in_place_of_valid(results, stored)
        answers = _by_job(current, retries.answer_known_orders(installation, sent, found))
        return [next(answers) if job_holds else None for job_holds in holds]

    def _count_refusals(self, answers: list[Answer]) -> None:
        """Only names from the schema are kept, because any other might be a customer's details."""
        known = {"order_id", "ordered_at", "promised_at", "contact", "costs"}
        known.update(field.name for field in self.serving().model.fields)
        for answer in answers:
            if isinstance(answer, BadInput | TooLarge):
                faults = answer.extras.get("errors", ())
                at_fault = {next(iter(fault["loc"]), "") for fault in faults}
                self._refused.update(at_fault & known or ["another field"])


def _score(jobs: list[Job]) -> list[ScoredOrder | LatecallError]:
    """One result for each order that was sent, job after job."""
    results: list[ScoredOrder | LatecallError] = []
    for (serving, zone), alike in Job.grouped(jobs):
        scored = serving.score(*Job.valid_orders(alike), zone)
        results += _in_place_of_valid((each for job in alike for each in job.read), scored)
    return results


def _in_place_of_valid(
    inputs: Iterable[object], results: Iterable[Result]
) -> list[Result | LatecallError]:
    """The errors among `inputs` stay, and each other input is replaced by the next result."""
    following = iter(results)
    return [each if isinstance(each, LatecallError) else next(following) for each in inputs]


def _by_job(jobs: list[Job], answers: Iterable[Answer]) -> Iterator[list[Answer]]:
    following: Iterator[Answer] = iter(answers)
    return (list(islice(following, len(job.sent))) for job in jobs)
