"""Signing in and out."""

from contextlib import suppress
from secrets import token_hex
from typing import Annotated

from fastapi import Form, Query, Response
from fastapi.responses import RedirectResponse

from app.console.agents import DESK, seat_of
from app.console.language import N_
from app.console.protection import AGENT, HOME, SESSION, cookie, set_cookie
from app.console.routing import new_router
from app.console.visit import Agent, Anyone, Visit
from app.demo import sign_in_links
from app.domain.access import Role
from app.errors import Forbidden, Unauthenticated
from app.services.admin import access
from app.services.calls import queue

router = new_router()

_A_YEAR = 365 * 24 * 3600
_UNKNOWN_KEY = N_("That key is not known. It may have been revoked.")
_NOT_FOR_PEOPLE = N_("That key is for a system. Sign in with an agent's or an operations key.")
_USED_LINK = N_("That link has already been used. Sign in with the key instead.")


@router.get("/sign-in")
def sign_in_page(visit: Anyone, then: Annotated[str, Query(alias="next")] = "") -> Response:
    return visit.show("sign_in.html", problem=None, then=then)


@router.post("/sign-in")
def sign_in(
    visit: Anyone, key: Annotated[str, Form()] = "", then: Annotated[str, Form()] = ""
) -> Response:
    installation = visit.runtime.live.refresh()
    try:
        access.authenticate(installation.state, key.strip()).require(Role.AGENT)
    except (Unauthenticated, Forbidden) as error:
        problem = _NOT_FOR_PEOPLE if isinstance(error, Forbidden) else _UNKNOWN_KEY
        return visit.show("sign_in.html", status=error.status, problem=problem, then=then)
    return _with_session(visit, access.sign_in(installation, key.strip()), then)


@router.post("/sign-in/link")
def sign_in_by_link(visit: Anyone, token: Annotated[str, Form()] = "") -> Response:
    with suppress(Unauthenticated):
        return _with_session(visit, sign_in_links.redeem(visit.installation.database, token))
    # A second click in the browser that made the first.
    with suppress(Unauthenticated):
        visit.identify()
        return visit.go("")
    return visit.show("sign_in.html", status=401, problem=_USED_LINK, then="")


@router.post("/sign-out")
def sign_out(visit: Agent) -> Response:
    if visit.agent:
        queue.leave(visit.installation, seat_of(visit))
    return _with_session(visit, "", visit.link("sign-in"))


def _with_session(visit: Visit, token: str, then: str = "") -> Response:
    """Whoever used this browser before is signed out, and their name forgotten."""
    access.sign_out(visit.installation.database, cookie(visit.request, SESSION))
    response = RedirectResponse(then if then.startswith(f"{HOME}/") else f"{HOME}/", 303)
    set_cookie(visit.request, response, SESSION, token)
    set_cookie(visit.request, response, AGENT, "")
    desk = cookie(visit.request, DESK) or token_hex(8)
    set_cookie(visit.request, response, DESK, desk, seconds=_A_YEAR)
    return response
