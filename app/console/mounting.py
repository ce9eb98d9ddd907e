"""Adding the console to the application."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from app.console.protection import HOME
from app.console.rendering import STATIC
from app.console.routing import new_router
from app.console.screens import (
    alerts,
    calls,
    downloads,
    explorer,
    keys,
    labels,
    models,
    overview,
    policy,
    sign_in,
    training,
    trial,
    webhooks,
)
from app.console.visit import Agent
from app.errors import NotFound

_last_resort = new_router()
_SCREENS = (
    sign_in,
    calls,
    alerts,
    overview,
    explorer,
    policy,
    models,
    training,
    trial,
    keys,
    webhooks,
    labels,
    downloads,
)

ROUTERS = (*(screen.router for screen in _SCREENS), _last_resort)


def install(api: FastAPI) -> None:
    api.add_api_route("/", _front_door, include_in_schema=False)
    api.mount("/static", _Revalidated(directory=STATIC))
    for router in ROUTERS:
        api.include_router(router)


async def _front_door() -> RedirectResponse:
    return RedirectResponse(f"{HOME}/", status_code=303)


@_last_resort.get("")
@_last_resort.get("/")
def home(visit: Agent) -> Response:
    if not visit.is_ops:
        return visit.go("calls")
    return visit.go("overview" if visit.installation.state.model_version else "models/new")


@_last_resort.get("/{page:path}")
def no_such_page(visit: Agent) -> Response:
    raise NotFound("There is no such page.")


class _Revalidated(StaticFiles):
    """So that after an upgrade no browser runs an old script against new pages."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response
