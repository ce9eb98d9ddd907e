"""What routes depend on: the runtime, the installation, and a caller with the right role."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator

from app.bootstrap import Runtime
from app.domain import text
from app.domain.access import Caller, Role
from app.errors import LatecallError, Overloaded
from app.services.admin import access
from app.services.shared.installation import Installation

MOST_UNDER_WAY = 256
# These are never refused for load: a busy replica is still healthy, and its metrics are needed.
_PROBES = ("/health/", "/metrics")
_under_way: set[int] = set()

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _runtime(request: Request) -> AsyncIterator[Runtime]:
    """A request may have to wait for a thread, so the number that wait is limited here."""
    if len(_under_way) >= MOST_UNDER_WAY and not request.scope["path"].startswith(_PROBES):
        raise Overloaded("More requests are waiting than can be served. Try again shortly.")
    _under_way.add(id(request))
    try:
        yield request.app.state.runtime
    finally:
        _under_way.remove(id(request))


TheRuntime = Annotated[Runtime, Depends(_runtime, scope="function")]


def _installation(runtime: TheRuntime) -> Installation:
    """One view for the whole request."""
    # With the database away, known keys still get /metrics and a truthful 503.
    with suppress(LatecallError):
        runtime.live.refresh()
    return runtime.live.latest


TheInstallation = Annotated[Installation, Depends(_installation)]


def role(*roles: Role) -> Any:
    """Lets in these roles, and operations."""

    async def caller(installation: TheInstallation, credentials: _Bearer) -> Caller:
        known = access.authenticate(
            installation.state, credentials.credentials if credentials else None
        )
        known.require(*roles)
        return known

    return Depends(caller)


Ops = Annotated[Caller, role()]
Agent = Annotated[Caller, role(Role.AGENT)]
OrderSystem = Annotated[Caller, role(Role.CHECKOUT)]
InPath = Annotated[str, Path(pattern=text.STORABLE, min_length=1), AfterValidator(text.order_id)]
