"""What routes depend on: the service, and a caller with the right role."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator

from app.bootstrap import Service
from app.domain import text
from app.domain.access import Caller, Role
from app.errors import Overloaded, Unavailable
from app.services.admin import access
from app.services.shared.installation import Installation

MOST_UNDER_WAY = 256
# A busy replica is not a broken one, and its metrics are then wanted most.
_PROBES = ("/health/", "/metrics")
_under_way: set[int] = set()

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _service(request: Request) -> AsyncIterator[Service]:
    """Whatever uses the service may queue for a thread, so that queue is bounded here."""
    if len(_under_way) >= MOST_UNDER_WAY and not request.scope["path"].startswith(_PROBES):
        raise Overloaded("More requests are waiting than can be served. Try again shortly.")
    _under_way.add(id(request))
    try:
        yield request.app.state.service
    finally:
        _under_way.remove(id(request))


TheService = Annotated[Service, Depends(_service, scope="function")]


async def _site(service: TheService) -> Installation:
    return service.site


Site = Annotated[Installation, Depends(_site)]


def role(*roles: Role) -> Any:
    """Lets in these roles, and operations."""

    def caller(site: Site, credentials: _Bearer) -> Caller:
        # With the database away, known keys still get /metrics and a truthful 503.
        with suppress(Unavailable):
            site.refresh()
        known = access.authenticate(site, credentials.credentials if credentials else None)
        known.require(*roles)
        return known

    return Depends(caller)


Ops = Annotated[Caller, role()]
Agent = Annotated[Caller, role(Role.AGENT)]
OrderSystem = Annotated[Caller, role(Role.CHECKOUT)]
InPath = Annotated[str, Path(pattern=text.STORABLE, min_length=1), AfterValidator(text.order_id)]
