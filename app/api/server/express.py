"""The usual POST /predict, taken straight from the connection.

A task, routing and middleware for each request cost more than scoring and storing its order. So a
request with a known key, no options and a small body of stated length goes into the lane. Any other
request goes to the route, which gives the same answers.
"""

import asyncio
from time import monotonic, perf_counter
from typing import Any

from app.api import logs
from app.api.guards import TOO_SLOW
from app.api.server.connections import GuardedConnection
from app.errors import TooSlow
from app.services.shared.order_schema import MOST_BYTES


class _Call:
    """One request. It has the attributes of uvicorn's own, so pipelining and shutdown work."""

    body = b""
    more_body = True
    disconnected = response_started = response_complete = False
    message_event = asyncio.Event()

    def __init__(
        self, connection: "ExpressConnection", request_id: bytes, keep_alive: bool
    ) -> None:
        self._connection = connection
        self.request_id = request_id
        self.keep_alive = keep_alive
        self.started = perf_counter()

    def reply(self, head: bytes, body: bytes) -> None:
        connection = self._connection
        self.response_started = self.response_complete = True
        if connection.transport.is_closing():
            return
        for field in connection.server_state.default_headers:
            head += b"%s: %s\r\n" % field
        last = b"" if self.keep_alive else b"connection: close\r\n"
        connection.transport.write(
            b"%sx-request-id: %s\r\n%s\r\n%s" % (head, self.request_id, last, body)
        )
        if not self.keep_alive:
            connection.transport.close()
        elif connection.pipeline:
            connection.on_response_complete()


class ExpressConnection(GuardedConnection):
    """The application's lifespan provides the lane."""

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
            and not (b"expect" in headers or parser.should_upgrade() or self.flow.write_paused)
            and self.app_state["lane"].admits(headers.get(b"authorization", b""))
        ):
            return self._take_the_route()
        keep_alive = (
            parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
            and monotonic() < self.deadline
        )
        self.cycle = _Call(self, logs.request_id(headers.get(b"x-request-id")), keep_alive)
        return None

    def on_body(self, body: bytes) -> None:
        if type(self.cycle) is _Call:
            self._head_bytes = 0
            self.cycle.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        # A request that offers another protocol has no cycle, so `self.cycle` is the one before.
        if type(self.cycle) is _Call and self.cycle.more_body:
            self.cycle.more_body = False
            self.app_state["lane"].join(self.cycle)
        else:
            super().on_message_complete()

    def _take_the_route(self) -> None:
        """Give uvicorn the head that it has not seen."""
        url, headers = self.url, self.headers
        super().on_message_begin()
        self.on_url(url)
        for name, value in headers:
            super().on_header(name, value)
        super().on_headers_complete()

    def _check(self, was_stalled: bool, cycle: Any) -> None:
        """The idle timer is started here, because starting it for each answer slows checkout."""
        call = self.cycle
        is_answered = type(call) is _Call and call.response_complete
        if is_answered and not self._head_bytes and self.timeout_keep_alive_task is None:
            self._start_idle_timer()
        super()._check(was_stalled, cycle)

    def _is_stalled(self) -> bool:
        return super()._is_stalled() or self._awaits_body()

    def _cut_off(self) -> None:
        if self._awaits_body():
            self.cycle.keep_alive = False
            self.app_state["lane"].refuse(self.cycle, TooSlow(TOO_SLOW))
        else:
            super()._cut_off()

    def _awaits_body(self) -> bool:
        return type(self.cycle) is _Call and self.cycle.more_body
