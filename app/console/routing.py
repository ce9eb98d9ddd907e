"""What every route of the console shares: its headers, and failures that are pages."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from app.api.problems import as_ours
from app.console import protection, words
from app.console.visit import Visit
from app.console.words.settings import FAILURES
from app.errors import LatecallError, Unauthenticated

log = logging.getLogger(__name__)

_A_YEAR = 365 * 24 * 3600


def new_router() -> APIRouter:
    return APIRouter(prefix=protection.HOME, route_class=_ConsoleRoute, include_in_schema=False)


def fields_at_fault(error: LatecallError) -> list[str]:
    faults = error.extras.get("errors", ())
    return list(dict.fromkeys(str(fault["loc"][0]) for fault in faults if fault["loc"]))


class _ConsoleRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if request.method == "POST":
                    protection.require_same_origin(request)
                response = await handle(request)
            except ClientDisconnect:
                raise
            except Exception as error:
                response = _failure(Visit(request), error)
            response.headers.update(protection.HEADERS)
            if "lang" in request.query_params:
                chosen = Visit(request).language
                protection.set_cookie(
                    request, response, protection.LANGUAGE, chosen, seconds=_A_YEAR
                )
            return response

        return guarded


def _failure(visit: Visit, cause: Exception) -> Response:
    error = as_ours(cause)
    if isinstance(error, Unauthenticated):
        is_page = visit.request.method == "GET" and not visit.wants_part
        return visit.go("sign-in", next=is_page and visit.here())
    if error.status == 500:
        log.error("unexpected error", exc_info=cause)
    title, advice = FAILURES.get(error.slug) or FAILURES.get(error.status, FAILURES[500])
    at_fault = fields_at_fault(error)
    rules = [name for name in at_fault if name in words.TABLES["RULES"]]
    # The services' own words are kept only where ours say less.
    says_more = error.status in (409, 413, 422) and not (rules and rules == at_fault)
    return visit.show(
        "parts/failure.html" if visit.wants_part else "failure.html",
        status=error.status,
        title=title,
        advice=error.detail if isinstance(error, protection.Forged) else advice,
        rules=rules,
        detail=error.detail if says_more else None,
    )
