"""An order's way down and back: validate, features, probability, decision, store, answer."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import orjson

from app.domain import times
from app.domain.times import Instant
from app.errors import BadInput, LatecallError, NoModel, TooLarge
from app.ml.registry.model import Model
from app.services.checkout.capacity import Capacity
from app.services.checkout.deciding import Decider, Outdated, Scored
from app.services.checkout.group_commit import Grouper
from app.services.checkout.intake import Intake, Order
from app.services.checkout.retries import Retries
from app.services.checkout.snapshot_cache import SnapshotCache
from app.services.shared.installation import NO_MODEL, Current, Installation
from app.services.shared.order_schema import promise_text
from app.store import refusals
from app.store.orders import Decided

log = logging.getLogger(__name__)

Answer: TypeAlias = Decided | LatecallError

# More orders than this are read on a thread, so that single orders get their turn meanwhile.
_READ_AT_ONCE = 200


@dataclass(frozen=True, eq=False)
class Desk:
    """A model with the reader of its orders. Swapped whole, so that a request sees only one."""

    model: Model
    intake: Intake


@dataclass(slots=True)
class Job:
    """One request's orders. Where one was refused, `orders` holds the reason."""

    desk: Desk
    current: Current
    sent: Sequence[Any]
    orders: list[Order | LatecallError]
    valid: list[Order]
    lacks_conditions: dict[Instant, list[Order]]

    def refuse(self, ids: set[int], error: BadInput) -> None:
        self.orders = [error if id(order) in ids else order for order in self.orders]
        self.valid = [order for order in self.valid if id(order) not in ids]


class Checkout:
    def __init__(self, site: Installation, conditions: SnapshotCache) -> None:
        self._site = site
        self._conditions = conditions
        self.capacity = Capacity(site)
        self._decider = Decider(site, self.capacity)
        self._retries = Retries(site)
        self._stored = Grouper(self._score_and_store, "checkout")
        self._dry = Grouper(self._score_only, "dry-runs")
        self._refused: Counter[str] = Counter()
        self._desk: Desk | None = None
        self.model_trouble: str | None = None
        """Why the active model is not the one that is serving, if it is not."""

    @property
    def model(self) -> Model | None:
        return self._desk.model if self._desk else None

    def desk(self) -> Desk:
        if self._desk is None:
            raise NoModel(self.model_trouble or NO_MODEL)
        return self._desk

    def follow_active_model(self) -> None:
        """The new model is loaded before the old one goes, which stays if loading fails."""
        version = self._site.current.model_version
        trouble = None
        if version and not (self._desk and self._desk.model.version == version):
            try:
                model = self._site.models.load(version)
                self._desk = Desk(model, Intake(model.manifest))
                log.info("model in use", extra={"model_version": version})
            except LatecallError as error:
                trouble = error.detail
                if trouble != self.model_trouble:
                    log.error(trouble)
        self.model_trouble = trouble

    async def answer(self, sent: Sequence[Any], *, dry_run: bool = False) -> list[Answer]:
        """One answer for each order. A bad order leaves its neighbours as they would be alone."""
        job = await self._read_in_turns(sent, needs_id=not dry_run)
        if dry_run:
            await self._fetch_conditions(job)
            return await self._dry.submit(job, len(sent))
        return await self.decide(job)

    def refuse_if_full(self) -> None:
        """Lets a large request be refused before any work is spent on it."""
        self._stored.refuse_if_full()
        self._dry.refuse_if_full()

    def read(self, sent: Sequence[Any], *, needs_id: bool = True) -> Job:
        desk, current = self.desk(), self._site.current
        read, zone, now = desk.intake.read, current.policy.timezone, times.now()
        orders: list[Order | LatecallError] = []
        for one in sent:
            try:
                orders.append(read(one, zone, now, needs_id=needs_id))
            except (BadInput, TooLarge) as error:
                orders.append(error.with_traceback(None))
        valid = [order for order in orders if type(order) is Order]
        lacking = self._conditions.attach_cached(desk.model, valid, current.conditions_watermark)
        return Job(desk, current, sent, orders, valid, lacking)

    async def decide(self, job: Job) -> list[Answer]:
        """Returns once the decisions are on disk."""
        await self._fetch_conditions(job)
        answers = await self._stored.submit(job, len(job.sent))
        if len(job.valid) < len(job.sent):
            self._note_refusals(answers)
        return answers

    async def suggest(self, sent: Sequence[Any]) -> list[str | None]:
        """For each order, the earliest promise that would not alert."""
        job = await self._read_in_turns(sent, needs_id=False)
        await self._fetch_conditions(job)
        model, policy = job.desk.model, job.current.policy

        def earliest() -> list[str | None]:
            columns, _ = job.desk.intake.columns(job.valid)
            conditions = [order.conditions for order in job.valid]
            found = iter(model.suggest(columns, conditions, policy.effective_threshold))
            promises = [next(found) if isinstance(order, Order) else None for order in job.orders]
            return [
                promise_text(p, model.manifest, policy.timezone) if p else None for p in promises
            ]

        return await asyncio.to_thread(earliest) if job.valid else [None] * len(sent)

    def store_refusals(self) -> None:
        """For the monitor. They are counted in memory, so that a flood of them writes little."""
        counts, self._refused = self._refused, Counter()
        if counts:
            with self._site.database.write() as connection:
                refusals.add(connection, counts, times.now())

    async def _read_in_turns(self, sent: Sequence[Any], *, needs_id: bool) -> Job:
        if len(sent) > _READ_AT_ONCE:
            return await asyncio.to_thread(self.read, sent, needs_id=needs_id)
        return self.read(sent, needs_id=needs_id)

    async def _fetch_conditions(self, job: Job) -> None:
        if job.lacks_conditions:
            await self._conditions.attach_fetched(job.desk.model, job.lacks_conditions)

    def _score(self, jobs: list[Job], current: Current) -> list[Scored]:
        """The valid orders of all the jobs, in their order."""
        watermark = current.conditions_watermark
        for job in jobs:
            if job.current.conditions_watermark != watermark:
                self._conditions.attach_now(job.desk.model, job.valid, watermark)
        by_model = groupby(jobs, lambda job: job.desk)
        return [one for desk, some in by_model for one in _score(desk, list(some), current)]

    def _score_only(self, jobs: list[Job]) -> list[list[Answer]]:
        scored = iter(self._score(jobs, self._site.current))
        return [
            [next(scored)[0] if isinstance(order, Order) else order for order in job.orders]
            for job in jobs
        ]

    def _score_and_store(self, jobs: list[Job]) -> list[list[Answer]]:
        stored = iter(self._store(jobs, self._site.current))
        answers: list[list[Answer]] = []
        for job in jobs:
            answers.append(own := [])
            for sent, order in zip(job.sent, job.orders, strict=True):
                if isinstance(order, Order):
                    decided, is_new = next(stored)
                    own.append(decided if is_new else self._retries.answer(sent, decided))
                else:
                    own.append(order)
        if any(len(job.valid) < len(job.sent) for job in jobs):
            self._retries.excuse([job.sent for job in jobs], answers)
        return answers

    def _store(self, jobs: list[Job], current: Current) -> list[tuple[Decided, bool]]:
        while True:
            try:
                return self._decider.store(self._score(jobs, current), current)
            except Outdated:
                current = self._site.refresh()

    def _note_refusals(self, answers: list[Answer]) -> None:
        """Only names from the schema are kept: any other might be a customer's details."""
        known = {"order_id", "ordered_at", "promised_at", "contact"}
        known.update(field.name for field in self.desk().model.fields)
        for answer in answers:
            if isinstance(answer, BadInput | TooLarge):
                faults = answer.extras.get("errors", ())
                at_fault = {next(iter(fault["loc"]), "") for fault in faults}
                self._refused.update(at_fault & known or ["another field"])


def _score(desk: Desk, jobs: list[Job], current: Current) -> list[Scored]:
    orders = [order for job in jobs for order in job.valid]
    if not orders:
        return []
    columns, warnings = desk.intake.columns(orders)
    scores, features = desk.model.score(columns, [order.conditions for order in orders])
    if np.isnan(scores.sum()):
        unscored = {id(order) for order, p in zip(orders, scores, strict=True) if np.isnan(p)}
        for job in jobs:
            job.refuse(
                unscored, BadInput.at("body", "the model's pipeline cannot score these values")
            )
        return _score(desk, jobs, current)

    now, threshold = times.now(), current.policy.effective_threshold
    return [
        (
            Decided(
                order.order_id,  # type: ignore[arg-type]  # None only in a dry run
                order.ordered_at,
                order.promised_at,
                now,
                probability,
                threshold,
                None,
                current.policy_version,
                desk.model.version,
                orjson.dumps(warnings[n]).decode() if n in warnings else None,
                order.stored,
                orjson.dumps(order.contact).decode() if order.contact else None,
            ),
            features,
            n,
        )
        for n, (order, probability) in enumerate(zip(orders, scores.tolist(), strict=True))
    ]
