"""Doing many callers' work at once, on one thread, with no timer.

Jobs that arrive while a group is being worked form the next group. So a lone caller never waits,
and under load the fixed price of scoring and of a commit is shared by all.
"""

import asyncio
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from app.errors import Overloaded, Unavailable

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_JOBS_WAITING = 512
MOST_ORDERS_WAITING = 20_000
# It takes this many turns of the event loop for an answer to be sent, and for the caller's next
# request to become a job. Waiting for fewer makes the groups smaller, and checkout slower.
_TURNS_TO_SUBMIT = 3
_ENOUGH_ORDERS = 128


def overloaded() -> Overloaded:
    return Overloaded("More orders are waiting than can be served. Try again shortly.")


class GroupCommit(Generic[Job, Result]):
    def __init__(self, work: Callable[[list[Job]], Sequence[Result]], name: str) -> None:
        self._work = work
        self._jobs: list[Job] = []
        self._futures: list[asyncio.Future[Result]] = []
        self._orders = 0
        self._busy = False
        self._groups: SimpleQueue[tuple[list[Job], list[asyncio.Future[Result]]]] = SimpleQueue()
        Thread(target=self._run, name=name, daemon=True).start()

    def refuse_if_full(self) -> None:
        if len(self._jobs) >= MOST_JOBS_WAITING or self._orders >= MOST_ORDERS_WAITING:
            raise overloaded()

    def submit(self, job: Job, orders: int) -> asyncio.Future[Result]:
        self.refuse_if_full()
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._jobs.append(job)
        self._futures.append(future)
        self._orders += orders
        if not self._busy:
            self._busy = True
            loop.call_soon(self._hand_over)
        return future

    def _hand_over(self, orders_before: int = 0, quiet_turns: int = 0) -> None:
        """Waits until the event loop adds no more jobs. An idle turn of it takes microseconds."""
        quiet_turns = quiet_turns + 1 if self._orders == orders_before else 0
        if quiet_turns < _TURNS_TO_SUBMIT and self._orders < _ENOUGH_ORDERS:
            asyncio.get_running_loop().call_soon(self._hand_over, self._orders, quiet_turns)
            return
        self._busy = bool(self._jobs)
        if self._busy:
            self._groups.put((self._jobs, self._futures))
            self._jobs, self._futures, self._orders = [], [], 0

    def _run(self) -> None:
        while True:
            jobs, futures = self._groups.get()
            futures[0].get_loop().call_soon_threadsafe(self._answer, futures, self._results(jobs))

    def _results(self, jobs: list[Job]) -> Sequence[Result | Exception]:
        """A group that fails is tried again in halves, so that only the job at fault fails."""
        try:
            return self._work(jobs)
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, Unavailable):
                return [error] * len(jobs)
        half = len(jobs) // 2
        return [*self._results(jobs[:half]), *self._results(jobs[half:])]

    def _answer(
        self, futures: list[asyncio.Future[Result]], results: Sequence[Result | Exception]
    ) -> None:
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        futures[0].get_loop().call_soon(self._hand_over)
