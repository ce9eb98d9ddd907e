"""Limits on the size and pace of request bodies, applied while they arrive."""

import asyncio
import time

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.problems import Interrupted
from app.errors import Overloaded, TooLarge, TooSlow
from app.services.shared.order_schema import MOST_BYTES

GRACE_SECONDS = 10
TOO_SLOW = f"The body stalled for {GRACE_SECONDS} s, or came at under 10 kB a second."
_SLOWEST_BYTES_A_SECOND = 10_000
_BODIES_AT_ONCE = 3


def allow(request: Request, most_bytes: int) -> None:
    """Raise the limit for this request, once its caller is known and before its body is read."""
    request.scope["most_bytes"] = most_bytes


class BodyGuard:
    """Large bodies of one kind may together take up three times the limit on one."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held: dict[int, int] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        started, received, complete = time.monotonic(), 0, False
        scope["most_bytes"] = MOST_BYTES

        async def guarded() -> Message:
            nonlocal received, complete
            if complete:
                return await receive()
            limit = scope["most_bytes"]
            _refuse_past(limit, declared)
            allowed = started + GRACE_SECONDS + received / _SLOWEST_BYTES_A_SECOND
            try:
                async with asyncio.timeout(min(allowed - time.monotonic(), GRACE_SECONDS)):
                    message = await receive()
            except TimeoutError:
                raise Interrupted(TooSlow(TOO_SLOW)) from None
            size, complete = len(message.get("body", b"")), not message.get("more_body")
            received += size
            self._held[limit] = held = self._held.get(limit, 0) + size
            _refuse_past(limit, received)
            if received > MOST_BYTES and held > _BODIES_AT_ONCE * limit:
                raise Interrupted(Overloaded("Too many large requests are under way. Try again."))
            return message

        try:
            await self._app(scope, guarded, send)
        finally:
            if received:
                self._held[scope["most_bytes"]] -= received


def _refuse_past(limit: int, size: int) -> None:
    if size > limit:
        named = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise Interrupted(TooLarge(f"The body of this call may be at most {named}. Send less."))
