"""Making and revoking keys."""

from typing import Annotated

from fastapi import Form, Response

from app.console.routing import new_router
from app.console.visit import Ops, Visit
from app.domain.access import Role
from app.domain.text import Name
from app.errors import Conflict
from app.services.admin import access

router = new_router()


@router.get("/keys")
def keys_page(visit: Ops) -> Response:
    return _show(visit)


@router.post("/keys")
def create(visit: Ops, name: Annotated[Name, Form()], role: Annotated[Role, Form()]) -> Response:
    try:
        return _show(visit, secret=access.create_key(visit.installation, name=name, role=role))
    except Conflict:
        return _show(visit, taken=name)


@router.post("/keys/revoke")
def revoke(visit: Ops, name: Annotated[Name, Form()]) -> Response:
    access.revoke_key(visit.installation.database, name)
    visit.runtime.live.refresh()
    return visit.go("keys", done="revoked")


def _show(visit: Visit, *, secret: str = "", taken: str = "") -> Response:
    status = Conflict.status if taken else 200
    keys = access.list_keys(visit.installation.database)
    return visit.show("keys.html", status=status, keys=keys, secret=secret, taken=taken)
