"""What uvicorn's HTTP protocol lacks, and no ASGI application can add.

uvicorn waits for ever for a request's head, and keeps all of it in memory. It also drops the body
of a request that offers to change protocol.
"""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.api.guards import GRACE_SECONDS

_MOST_HEAD_BYTES = 64 * 1024


class GuardedConnection(HttpToolsProtocol):
    _head_bytes = 0
    """Received since the last complete head or piece of a body, so trailers count too."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idle_timer()
        self._check_later(was_stalled=False)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        cycle = self.cycle
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            return self.send_400_response("Invalid HTTP request received.")
        if self.cycle is not cycle:
            self._head_bytes = 0
            self._unset_keepalive_if_required()
        elif self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response(f"A request's head may be at most {_MOST_HEAD_BYTES >> 10} KiB.")
        return None

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        if self.cycle.response_complete:
            # The request was answered before its body had arrived.
            self._start_idle_timer()
        HttpToolsProtocol.on_message_complete(self)

    def _parse(self, data: bytes | memoryview) -> None:
        """Java's HttpClient and `curl --http2` send `Upgrade: h2c`, which a server may ignore.

        The parser stops at the end of such a head, and takes the body for another protocol. So a
        new parser reads the same head without the offer, and then the rest.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                data = memoryview(data)[offer.args[0] :]
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            if method == b"CONNECT":
                raise httptools.HttpParserError
            fields = [b"%s: %s\r\n" % field for field in self.headers if field[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self.parser.feed_data(
                b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(fields))
            )

    def _should_upgrade(self) -> bool:
        """This keeps uvicorn from starting the request that `_parse` is about to read again."""
        return True

    def _start_idle_timer(self) -> None:
        self._unset_keepalive_if_required()
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def _check_later(self, *, was_stalled: bool) -> None:
        """Each connection has one slow timer, because a timer for each request slows checkout."""
        self._next_check = self.loop.call_later(GRACE_SECONDS, self._check, was_stalled, self.cycle)

    def _check(self, was_stalled: bool, cycle: RequestResponseCycle | None) -> None:
        is_stalled = self._is_stalled()
        if is_stalled and was_stalled and self.cycle is cycle:
            self._cut_off()
        else:
            self._check_later(was_stalled=is_stalled)

    def _is_stalled(self) -> bool:
        """A connection is stalled while it is neither idle nor waiting for an answer.

        It is then in the middle of a head, or of a body that was already refused.
        """
        is_answered = self.cycle is None or self.cycle.response_complete
        return is_answered and self.timeout_keep_alive_task is None

    def _cut_off(self) -> None:
        self.transport.abort()
