"""One line of JSON for each event, and one measurement for each request."""

import logging
import re
import time
from contextvars import ContextVar
from itertools import count
from secrets import token_hex

import orjson
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.domain import times
from app.services.shared import metrics

log = logging.getLogger("app.requests")

_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_PROCESS = token_hex(4).encode()
_numbers = count(1)
_last_503: dict[str, int] = {}
_USABLE_ID = re.compile(rb"[\w.:-]{1,100}")
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_METHODS = {"GET", "HEAD", "POST", "PATCH", "PUT", "DELETE", "OPTIONS"}


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("app").setLevel(logging.INFO)


def request_id(sent: bytes | None) -> bytes:
    """The caller's own X-Request-ID, or else a new one."""
    return sent if sent and _USABLE_ID.fullmatch(sent) else b"%s-%x" % (_PROCESS, next(_numbers))


def record(method: str, route: str, status: int, seconds: float, its_id: bytes) -> None:
    """It names the route, because a path or a query may hold an order id or a phone number."""
    method = method if method in _METHODS else "OTHER"
    metrics.REQUESTS.labels(method, route, status).observe(seconds)
    if status == 503 and not _is_first_this_second(route):
        return
    # Decisions are in the database already, and health checks would fill the log.
    if status >= 400 or not route.startswith(("/predict", "/health", "/metrics", "/static")):
        request = {"method": method, "route": route, "status": status}
        extra = {"request_id": its_id.decode(), **request, "ms": round(seconds * 1000, 1)}
        log.log(logging.ERROR if status >= 500 else logging.INFO, "request", extra=extra)


def _is_first_this_second(route: str) -> bool:
    """One 503 a second is logged for each route, because logging all would add to an overload."""
    second = int(time.monotonic())
    is_first, _last_503[route] = _last_503.get(route) != second, second
    return is_first


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        its_id = request_id(dict(scope["headers"]).get(b"x-request-id"))
        _request_id.set(its_id.decode())
        started, status = time.perf_counter(), 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", its_id)]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            status = 499
        except Exception:
            log.exception("unexpected error")
        route = getattr(scope.get("route"), "path_format", "other")
        record(scope["method"], route, status, time.perf_counter() - started, its_id)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": times.to_text(round(record.created * times.SECOND)),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": _request_id.get(),
            "error": record.exc_info and self.formatException(record.exc_info),
        } | {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        known = {name: value for name, value in line.items() if value is not None}
        return orjson.dumps(known, default=str).decode()
