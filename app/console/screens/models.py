"""Comparing and activating models."""

import asyncio
from typing import Annotated

from fastapi import Form, Query, Response

from app.console.routing import new_router
from app.console.visit import Ops
from app.domain.text import Name
from app.errors import BadInput, ModelRefused
from app.services.models import comparison, versions

router = new_router()


@router.get("/models")
def models_page(visit: Ops) -> Response:
    newest_first = sorted(
        versions.listing(visit.installation), key=lambda m: m.version, reverse=True
    )
    return visit.show("models.html", models=newest_first)


@router.get("/models/compare")
async def compare(visit: Ops, a: Annotated[Name, Query()], b: Annotated[Name, Query()]) -> Response:
    try:
        compared = await visit.runtime.workers.run(comparison.compare, a, b)
    except BadInput as error:
        return visit.show("comparison.html", status=error.status, compared=None, why=error.detail)
    return visit.show("comparison.html", compared=compared)


@router.post("/models/activate")
async def activate(
    visit: Ops, version: Annotated[Name, Form()], force: Annotated[bool, Form()] = False
) -> Response:
    try:
        await visit.runtime.workers.run(versions.activate, version, by=visit.key_name, force=force)
    except ModelRefused as error:
        if not (lacking := error.extras.get("fields")):
            raise
        return visit.show(
            "model_refused.html", status=error.status, version=version, lacking=lacking
        )
    await asyncio.to_thread(visit.runtime.catch_up)
    return visit.go("models", done="activated")
