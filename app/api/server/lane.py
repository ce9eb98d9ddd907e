"""Single orders that arrive together, read and answered as one batch."""

import asyncio
import logging
from collections.abc import Sequence
from http import HTTPStatus
from time import perf_counter
from typing import Any, NamedTuple, Protocol, Self

import orjson

from app.api import logs, problems
from app.bootstrap import Runtime
from app.domain.access import Role, fingerprint
from app.domain.decisions import Decision
from app.errors import LatecallError, Unavailable
from app.services.checkout.group_commit import MOST_JOBS_WAITING, overloaded
from app.services.checkout.jobs import Job
from app.services.checkout.retries import as_answer
from app.services.shared import metrics
from app.services.shared.bodies import read_json

log = logging.getLogger(__name__)

_ROLES = (Role.CHECKOUT, Role.OPS)
_OK = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"


class Call(Protocol):
    body: bytes
    request_id: bytes
    started: float

    def reply(self, head: bytes, body: bytes) -> None:
        """`head` is the status line and some header lines. The connection adds its own."""


class _Refusal(NamedTuple):
    status: int
    head: bytes
    body: bytes

    @classmethod
    def of(cls, error: LatecallError) -> Self:
        response, status = problems.respond(error), HTTPStatus(error.status)
        first = f"HTTP/1.1 {status} {status.phrase}".encode()
        head = b"\r\n".join([first, *map(b": ".join, response.raw_headers), b""])
        return cls(error.status, head, bytes(response.body))

    def send(self, call: Call) -> None:
        call.reply(self.head, self.body)
        logs.record("POST", "/predict", self.status, perf_counter() - call.started, call.request_id)


# It is made once, so that refusing a crowd costs as little as possible.
_OVERLOADED = _Refusal.of(overloaded())


class Lane:
    def __init__(self, runtime: Runtime) -> None:
        self._live = runtime.live
        self._checkout = runtime.checkout
        self._fingerprints: dict[bytes, str] = {}
        self._arrived: list[Call] = []
        self._waiting = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._answered = metrics.REQUESTS.labels("POST", "/predict", 200)

    def admits(self, authorization: bytes) -> bool:
        callers = self._live.latest.state.callers
        if (key := self._fingerprints.get(authorization)) is None:
            scheme, _, secret = authorization.partition(b" ")
            key = fingerprint(secret.decode("latin-1"))
            if scheme != b"Bearer" or key not in callers:
                return False
            self._fingerprints[authorization] = key
        caller = callers.get(key)
        return caller is not None and caller.role in _ROLES

    def join(self, call: Call) -> None:
        if not self._arrived:
            asyncio.get_running_loop().call_soon(self._submit_arrived)
        self._arrived.append(call)

    def refuse(self, call: Call, error: Exception) -> None:
        if not isinstance(error, LatecallError):
            extra = {"request_id": call.request_id.decode()}
            log.error("unexpected error", exc_info=error, extra=extra)
        _Refusal.of(problems.as_ours(error)).send(call)

    def _submit_arrived(self) -> None:
        arrived, self._arrived = self._arrived, []
        room = MOST_JOBS_WAITING - self._waiting
        for call in arrived[room:]:
            _OVERLOADED.send(call)
        calls, orders = [], []
        for call in arrived[:room]:
            try:
                orders.append(read_json(call.body))
                calls.append(call)
            except LatecallError as error:
                self.refuse(call, error)
        self._waiting += len(calls)
        self._submit(calls, orders)

    def _submit(self, calls: list[Call], orders: Sequence[Any]) -> None:
        try:
            job = self._checkout.read(orders)
        except Exception as error:
            return self._fail(calls, orders, error)
        # An order from the past waits for its conditions, and must keep no other waiting.
        if old := job.from_the_past():
            for some in (sorted(old), [n for n in range(len(calls)) if n not in old]):
                self._start([calls[n] for n in some], job.part(some))
        else:
            self._start(calls, job)
        return None

    def _start(self, calls: list[Call], job: Job) -> None:
        if calls:
            self._tasks.add(task := asyncio.create_task(self._answer(calls, job)))
            task.add_done_callback(self._tasks.discard)

    async def _answer(self, calls: list[Call], job: Job) -> None:
        try:
            answers = await self._checkout.decide(job)
        except Exception as error:
            self._fail(calls, job.sent, error)
        else:
            self._finish(calls, answers)

    def _fail(self, calls: list[Call], orders: Sequence[Any], error: Exception) -> None:
        """The orders are from different callers. If one may be at fault, each is tried alone."""
        if len(calls) == 1 or isinstance(error, Unavailable):
            self._finish(calls, [error] * len(calls))
        else:
            for call, order in zip(calls, orders, strict=True):
                self._submit([call], [order])

    def _finish(self, calls: list[Call], answers: Sequence[Decision | Exception]) -> None:
        self._waiting -= len(calls)
        for call, answer in zip(calls, answers, strict=True):
            if isinstance(answer, Exception):
                self.refuse(call, answer)
            else:
                body = orjson.dumps(as_answer(answer))
                call.reply(_OK % len(body), body)
                self._answered.observe(perf_counter() - call.started)
