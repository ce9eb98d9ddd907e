"""The usual POST /predict, answered straight from the connection.

A task, routing and middleware for each request cost more than scoring and storing its order. So
plain requests, with a known key and a small body of stated length, skip them: those that arrive
together are answered as one batch. Any other request goes to the route, which answers alike.
"""

import asyncio
import logging
from collections.abc import Sequence
from http import HTTPStatus
from time import perf_counter
from typing import Any, NamedTuple, Self

import orjson

from app.api import logs, problems
from app.api.guards import TOO_SLOW
from app.api.server.connections import GuardedConnection
from app.bootstrap import Runtime
from app.domain.access import Role, fingerprint
from app.errors import LatecallError, TooSlow
from app.services.checkout.checkout import Answer, Job
from app.services.checkout.group_commit import MOST_JOBS_WAITING, overloaded
from app.services.checkout.retries import as_answer
from app.services.shared import metrics
from app.services.shared.bodies import read_json
from app.services.shared.order_schema import MOST_BYTES

log = logging.getLogger(__name__)

_ROLES = (Role.CHECKOUT, Role.OPS)
_OK = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"


class Call:
    """One request. To uvicorn it stands in for a cycle, so pipelining and shutdown still work."""

    body = b""
    more_body = True
    disconnected = response_started = response_complete = False
    message_event = asyncio.Event()

    def __init__(
        self, connection: "ExpressConnection", request_id: bytes, keep_alive: bool
    ) -> None:
        self.connection = connection
        self.request_id = request_id
        self.keep_alive = keep_alive
        self.started = perf_counter()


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
        call.connection.reply(call, self.head, self.body)
        logs.record("POST", "/predict", self.status, perf_counter() - call.started, call.request_id)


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
        if (key := self._fingerprints.get(authorization)) is None:
            scheme, _, secret = authorization.partition(b" ")
            key = fingerprint(secret.decode("latin-1"))
            if scheme == b"Bearer" and key in self._live.latest.state.callers:
                self._fingerprints[authorization] = key
            else:
                return False
        caller = self._live.latest.state.callers.get(key)
        return caller is not None and caller.role in _ROLES

    def join(self, call: Call) -> None:
        if not self._arrived:
            call.connection.loop.call_soon(self._depart)
        self._arrived.append(call)

    def refuse(self, call: Call, error: Exception) -> None:
        if not isinstance(error, LatecallError):
            extra = {"request_id": call.request_id.decode()}
            log.error("unexpected error", exc_info=error, extra=extra)
        _Refusal.of(problems.as_ours(error)).send(call)

    def _depart(self) -> None:
        arrived, self._arrived = self._arrived, []
        # Refused on arrival, a crowd would send again so soon that the loop did nothing but read.
        room = MOST_JOBS_WAITING - self._waiting
        for call in arrived[room:]:
            _OVERLOADED.send(call)
        del arrived[room:]
        self._waiting += len(arrived)
        calls, orders = [], []
        for call in arrived:
            try:
                orders.append(read_json(call.body))
                calls.append(call)
            except LatecallError as error:
                self._finish([call], [error])
        self._send(calls, orders)

    def _send(self, calls: list[Call], orders: list[Any]) -> None:
        try:
            job = self._checkout.read(orders)
        except Exception as error:
            return self._finish(calls, [error] * len(calls))
        if job.missing_snapshots and len(calls) > 1:
            # An order from the past waits for its snapshot, and must keep no other waiting.
            for call, order in zip(calls, orders, strict=True):
                self._send([call], [order])
        elif calls:
            self._tasks.add(task := asyncio.create_task(self._answer(calls, job)))
            task.add_done_callback(self._tasks.discard)
        return None

    async def _answer(self, calls: list[Call], job: Job) -> None:
        answers: Sequence[Answer | Exception]
        try:
            answers = await self._checkout.decide(job)
        except Exception as error:
            answers = [error] * len(calls)
        self._finish(calls, answers)

    def _finish(self, calls: list[Call], answers: Sequence[Answer | Exception]) -> None:
        self._waiting -= len(calls)
        for call, answer in zip(calls, answers, strict=True):
            if isinstance(answer, Exception):
                self.refuse(call, answer)
            else:
                body = orjson.dumps(as_answer(answer))
                call.connection.reply(call, _OK % len(body), body)
                self._answered.observe(perf_counter() - call.started)


class ExpressConnection(GuardedConnection):
    """uvicorn's HTTP protocol, with a turning into the lane that the app's lifespan provides."""

    cycle: Any

    def on_message_begin(self) -> None:
        self.url, self.headers = b"", []

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        parser, headers = self.parser, dict(self.headers)
        if not (
            self.url == b"/predict"
            and parser.get_method() == b"POST"
            and (self.cycle is None or self.cycle.response_complete)
            and 0 < int(headers.get(b"content-length", 0)) <= MOST_BYTES
            and not (b"expect" in headers or b"upgrade" in headers or self.flow.write_paused)
            and self.app_state["lane"].admits(headers.get(b"authorization", b""))
        ):
            return self._take_the_route()
        keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self.cycle = Call(self, logs.request_id(headers.get(b"x-request-id")), keep_alive)
        return None

    def _take_the_route(self) -> None:
        """Tell uvicorn of the head that it has missed."""
        url, headers = self.url, self.headers
        super().on_message_begin()
        self.on_url(url)
        for name, value in headers:
            super().on_header(name, value)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if type(self.cycle) is Call:
            self.head_bytes = 0
            self.cycle.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if type(self.cycle) is Call:
            self.cycle.more_body = False
            self.app_state["lane"].join(self.cycle)
        else:
            super().on_message_complete()

    def reply(self, call: Call, head: bytes, body: bytes) -> None:
        call.response_started = call.response_complete = True
        if self.transport.is_closing():
            return
        last = b"" if call.keep_alive else b"connection: close\r\n"
        self.transport.write(
            b"%sx-request-id: %s\r\n%s\r\n%s" % (head, call.request_id, last, body)
        )
        if not call.keep_alive:
            self.transport.close()
        elif self.pipeline:
            self.on_response_complete()

    def _look(self, was_stalled: bool, after: Any) -> None:
        """`reply` leaves uvicorn's idle timer to this, as setting it each time slows checkout."""
        call = self.cycle
        is_idle = type(call) is Call and call.response_complete and not self.head_bytes
        if is_idle and self.timeout_keep_alive_task is None:
            self.on_response_complete()
        super()._look(was_stalled, after)

    def is_stalled(self) -> bool:
        return super().is_stalled() or (type(self.cycle) is Call and self.cycle.more_body)

    def cut_off(self) -> None:
        if type(self.cycle) is Call and self.cycle.more_body:
            self.cycle.keep_alive = False
            self.app_state["lane"].refuse(self.cycle, TooSlow(TOO_SLOW))
        else:
            super().cut_off()
