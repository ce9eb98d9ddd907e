"""The way in over HTTP."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from app.api import logs, problems
from app.api.guards import BodyGuard
from app.api.openapi import describe
from app.api.routes import alerts, evaluate, events, health, operations, orders, predict, webhooks
from app.api.server.lane import Lane
from app.bootstrap import Runtime
from app.console import mounting
from app.settings import Settings


def create_app(settings: Settings | None = None) -> ASGIApp:
    logs.configure()
    runtime = Runtime(settings or Settings())
    return logs.Observed(BodyGuard(create_api(runtime)))


def create_api(runtime: Runtime) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Lane]]:
        runtime.start()
        # Objects made at start-up are never freed. Scanning them would stall checkout for 50 ms.
        gc.collect()
        gc.freeze()
        # A higher threshold helps large batches, but one collection then takes 35 ms.
        gc.set_threshold(2000)
        # A busy thread lets the event loop in after 1 ms, not 5.
        sys.setswitchinterval(0.001)
        yield {"lane": Lane(runtime)}
        runtime.stop()

    api = FastAPIOffline(
        title="latecall (simulated data)" if runtime.settings.simulated else "latecall",
        summary="Warn customers before their order is late.",
        version=version("latecall"),
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        strict_content_type=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    api.state.runtime = runtime
    for module in (predict, evaluate, alerts, orders, events, operations, webhooks, health):
        api.include_router(module.router)
    mounting.install(api)
    problems.install(api)
    describe(api, runtime)
    return api
