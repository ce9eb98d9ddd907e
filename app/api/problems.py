"""Every error as an RFC 9457 problem document."""

from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app.errors import BadInput, Fault, LatecallError, MethodNotAllowed, NotFound, Unavailable

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel, extra="allow"):
    type: str
    title: str
    status: int
    detail: str
    errors: list[Fault] | None = None


class Interrupted(HTTPException):
    """Carries one of our errors through FastAPI's body parser, which hides any other kind."""

    def __init__(self, error: LatecallError) -> None:
        super().__init__(error.status)
        self.error = error


def respond(error: LatecallError, headers: Any = None) -> Response:
    by_status = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        503: {"Retry-After": "1"},
    }
    headers = by_status.get(error.status, headers)
    return Response(orjson.dumps(error.problem()), error.status, headers, MEDIA_TYPE)


def install(api: FastAPI) -> None:
    for kind in (LatecallError, RequestValidationError, HTTPException, OSError, Exception):
        api.add_exception_handler(kind, _handle)


async def _handle(_: Request, error: Exception) -> Response:
    return respond(as_ours(error), getattr(error, "headers", None))


def as_ours(error: Exception) -> LatecallError:
    match error:
        case LatecallError():
            return error
        case Interrupted():
            return error.error
        case RequestValidationError() if isinstance(error.body, bytes):
            return BadInput.at("body", "must be JSON, sent with Content-Type: application/json")
        case RequestValidationError():
            # Without "body" or "query" in front, a place reads the same in every call.
            return BadInput.of([{**e, "loc": e["loc"][1:] or e["loc"]} for e in error.errors()])
        case HTTPException(status_code=404):
            return NotFound("There is no such path. /docs lists them.")
        case HTTPException(status_code=405):
            return MethodNotAllowed("This path does not take that method. See /docs.")
        case HTTPException():
            return BadInput.at("body", error.detail)
        case OSError():
            cause = error.strerror or error
            return Unavailable(f"The server cannot use its disk ({cause}). Try again shortly.")
    return LatecallError("This is a fault in latecall. Its log has the cause, by X-Request-ID.")
