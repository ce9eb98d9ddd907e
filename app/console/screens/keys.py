"""Making and revoking keys."""

from typing import Annotated

from fastapi import Form, Response

from app.console.language import N_
from app.console.routing import new_router
from app.console.visit import Ops, Visit
from app.domain.access import Role
from app.domain.text import Name
from app.errors import Conflict, NotFound
from app.services.admin import access

router = new_router()

_TAKEN = N_("A key with that name exists. Choose another name.")
_GONE = N_("Nothing was revoked: that key is already gone. This is the list as it is now.")
_LAST = N_("That is the only operations key. Make another first, or nobody could sign in here.")


@router.get("/keys")
def keys_page(visit: Ops) -> Response:
    return _show(visit)


@router.post("/keys")
def create(visit: Ops, name: Annotated[Name, Form()], role: Annotated[Role, Form()]) -> Response:
    try:
        return _show(visit, secret=access.create_key(visit.installation, name=name, role=role))
    except Conflict:
        return _show(visit, problem=_TAKEN, name=name, role=role)


@router.post("/keys/revoke")
def revoke(
    visit: Ops, name: Annotated[Name, Form()], created_at: Annotated[int | None, Form()] = None
) -> Response:
    try:
        access.revoke_listed_key(visit.installation, name, created_at)
    except (NotFound, Conflict) as error:
        return _show(visit, problem=_GONE if isinstance(error, NotFound) else _LAST)
    visit.runtime.live.refresh()
    return visit.go("keys", done="revoked")


def _show(
    visit: Visit, *, secret: str = "", problem: str = "", name: str = "", role: str = ""
) -> Response:
    return visit.show(
        "keys.html",
        status=Conflict.status if problem else 200,
        keys=access.list_keys(visit.installation.database),
        secret=secret,
        problem=problem,
        typed={"name": name, "role": role},
    )
