"""Limits on what a caller sends before a request's body, or after its answer.

uvicorn waits for ever for a request's head, and keeps all of it in memory.
"""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.api.guards import GRACE_SECONDS

_MOST_HEAD_BYTES = 64 * 1024


class GuardedConnection(HttpToolsProtocol):
    head_bytes = 0
    """Received since the last complete head or piece of a body, so trailers count too."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look_again(was_stalled=True, after=None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        self.head_bytes += len(data)
        HttpToolsProtocol.data_received(self, data)
        if self.cycle is not cycle:
            self.head_bytes = 0
        elif self.head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response(f"A request's head may be at most {_MOST_HEAD_BYTES >> 10} KiB.")

    def on_body(self, body: bytes) -> None:
        self.head_bytes = 0
        HttpToolsProtocol.on_body(self, body)

    def is_stalled(self) -> bool:
        """Neither being answered nor idle: in a head, or in the rest of a body that was refused."""
        is_answered = self.cycle is None or self.cycle.response_complete
        return is_answered and self.timeout_keep_alive_task is None

    def cut_off(self) -> None:
        self.transport.abort()

    def _look_again(self, *, was_stalled: bool, after: RequestResponseCycle | None) -> None:
        """One slow timer a connection: a timer for each request would slow checkout."""
        self._next_look = self.loop.call_later(GRACE_SECONDS, self._look, was_stalled, after)

    def _look(self, was_stalled: bool, after: RequestResponseCycle | None) -> None:
        is_stalled = self.is_stalled()
        if is_stalled and was_stalled and self.cycle is after:
            self.cut_off()
        else:
            self._look_again(was_stalled=is_stalled, after=self.cycle)
