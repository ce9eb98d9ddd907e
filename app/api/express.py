"""The usual POST /predict, answered ahead of FastAPI.

Routing, dependencies and middleware cost more than scoring and storing an order. So a request with
a known key, no options and a small body skips them, and those that arrive together are read as one
batch. Any other request goes to the route, which gives the same answers.
"""

import asyncio
import logging
from collections.abc import Sequence
from time import perf_counter
from typing import Any, TypeAlias

import orjson
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import logs, problems
from app.api.guards import TOO_SLOW, seconds_allowed
from app.bootstrap import Runtime
from app.domain.access import Role, fingerprint
from app.domain.decisions import Decision
from app.errors import LatecallError, TooSlow, Unavailable
from app.services.checkout.group_commit import MOST_JOBS_WAITING, overloaded
from app.services.checkout.jobs import Job
from app.services.checkout.retries import as_answer
from app.services.shared import metrics
from app.services.shared.bodies import read_json
from app.services.shared.order_schema import MOST_BYTES

log = logging.getLogger(__name__)

_ROLES = (Role.CHECKOUT, Role.OPS)
_JSON = (b"content-type", b"application/json")
_Reply: TypeAlias = asyncio.Future[Decision | Exception]


class Express:
    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app = app
        self._live = runtime.live
        self._checkout = runtime.checkout
        self._fingerprints: dict[bytes, str] = {}
        self._arrived: list[tuple[bytes, _Reply]] = []
        self._waiting = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._answered = metrics.REQUESTS.labels("POST", "/predict", 200)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/predict" or scope["method"] != "POST" or scope["query_string"]:
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        length = int(headers.get(b"content-length", 0))
        if not (0 < length <= MOST_BYTES and self._admits(headers.get(b"authorization", b""))):
            return await self._app(scope, receive, send)

        started, request_id = perf_counter(), logs.request_id(headers.get(b"x-request-id"))
        answer: Decision | Exception
        try:
            async with asyncio.timeout(seconds_allowed(length)):
                message = await receive()
                body = message.get("body", b"")
                while message.get("more_body"):
                    message = await receive()
                    body += message.get("body", b"")
        except TimeoutError:
            answer = TooSlow(TOO_SLOW)
        else:
            if message["type"] == "http.disconnect":
                return logs.record("POST", "/predict", 499, perf_counter() - started, request_id)
            answer = await self._join(body)
        if isinstance(answer, Exception):
            refusal = _refusal(answer, request_id)
            await refusal(scope, receive, send)
            seconds = perf_counter() - started
            return logs.record("POST", "/predict", refusal.status_code, seconds, request_id)
        body = orjson.dumps(as_answer(answer))
        head = [_JSON, (b"content-length", b"%d" % len(body)), (b"x-request-id", request_id)]
        await send({"type": "http.response.start", "status": 200, "headers": head})
        await send({"type": "http.response.body", "body": body})
        return self._answered.observe(perf_counter() - started)

    def _admits(self, authorization: bytes) -> bool:
        callers = self._live.latest.state.callers
        if (key := self._fingerprints.get(authorization)) is None:
            scheme, _, secret = authorization.partition(b" ")
            key = fingerprint(secret.decode("latin-1"))
            if scheme != b"Bearer" or key not in callers:
                return False
            self._fingerprints[authorization] = key
        caller = callers.get(key)
        return caller is not None and caller.role in _ROLES

    def _join(self, body: bytes) -> _Reply:
        loop = asyncio.get_running_loop()
        if not self._arrived:
            loop.call_soon(self._submit_arrived)
        self._arrived.append((body, reply := loop.create_future()))
        return reply

    def _submit_arrived(self) -> None:
        arrived, self._arrived = self._arrived, []
        room = MOST_JOBS_WAITING - self._waiting
        self._waiting += len(arrived)
        if excess := [reply for _, reply in arrived[room:]]:
            self._finish(excess, [overloaded()] * len(excess))
        replies, orders = [], []
        for body, reply in arrived[:room]:
            try:
                orders.append(read_json(body))
                replies.append(reply)
            except LatecallError as error:
                self._finish([reply], [error])
        self._submit(replies, orders)

    def _submit(self, replies: list[_Reply], orders: Sequence[Any]) -> None:
        try:
            job = self._checkout.read(orders)
        except Exception as error:
            return self._fail(replies, orders, error)
        # An order from the past waits for its conditions, and must keep no other waiting.
        if old := job.from_the_past():
            for some in (sorted(old), [n for n in range(len(replies)) if n not in old]):
                self._start([replies[n] for n in some], job.part(some))
        else:
            self._start(replies, job)
        return None

    def _start(self, replies: list[_Reply], job: Job) -> None:
        if replies:
            self._tasks.add(task := asyncio.create_task(self._answer(replies, job)))
            task.add_done_callback(self._tasks.discard)

    def _submit_each(self, replies: list[_Reply], orders: Sequence[Any]) -> None:
        for reply, order in zip(replies, orders, strict=True):
            self._submit([reply], [order])

    async def _answer(self, replies: list[_Reply], job: Job) -> None:
        try:
            answers = await self._checkout.decide(job)
        except Exception as error:
            self._fail(replies, job.sent, error)
        else:
            self._finish(replies, answers)

    def _fail(self, replies: list[_Reply], orders: Sequence[Any], error: Exception) -> None:
        """The orders are from different callers. If one may be at fault, each is tried alone."""
        if len(replies) == 1 or isinstance(error, Unavailable):
            self._finish(replies, [error] * len(replies))
        else:
            self._submit_each(replies, orders)

    def _finish(self, replies: list[_Reply], answers: Sequence[Decision | Exception]) -> None:
        self._waiting -= len(replies)
        for reply, answer in zip(replies, answers, strict=True):
            if not reply.cancelled():
                reply.set_result(answer)


def _refusal(error: Exception, request_id: bytes) -> Response:
    if not isinstance(error, LatecallError):
        log.error("unexpected error", exc_info=error, extra={"request_id": request_id.decode()})
    response = problems.respond(problems.as_ours(error))
    response.raw_headers.append((b"x-request-id", request_id))
    return response
