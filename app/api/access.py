"""What routes depend on: the service, and a caller with the right role."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator

from app.bootstrap import Service
from app.domain import text
from app.domain.access import Caller, Role
from app.errors import Unavailable
from app.services import access
from app.services.installation import Installation

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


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
