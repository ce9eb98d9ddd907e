"""Reading about a model, comparing it with the active one, and activating it."""

import asyncio
from typing import Annotated

from fastapi import Form, Query, Response

from app.console import policy_form
from app.console.language import N_
from app.console.routing import new_router
from app.console.visit import Ops, Visit
from app.domain.text import Name
from app.errors import BadInput, Conflict, ModelRefused
from app.services.admin import policy
from app.services.models import comparison, trainings, versions

router = new_router()

_ALREADY_LIVE = N_("Someone has activated a model meanwhile. See the Models page.")


@router.get("/models")
def models_page(visit: Ops) -> Response:
    installation = visit.installation
    return visit.show(
        "models.html",
        models=versions.listing(installation)[::-1],
        previous=versions.previous(installation),
        unfinished=trainings.unfinished(installation.database),
    )


@router.get("/models/report")
def report(visit: Ops, version: Annotated[Name, Query()]) -> Response:
    manifest = visit.installation.models.check(version)
    return visit.show(
        "model_report.html",
        model=manifest,
        validation=manifest.validation,
        notes=trainings.notes_on(visit.installation.database, version),
    )


@router.get("/models/compare")
async def compare(visit: Ops, a: Annotated[Name, Query()], b: Annotated[Name, Query()]) -> Response:
    template = "parts/comparison.html" if visit.wants_part else "comparison.html"
    try:
        compared = await visit.runtime.workers.run(comparison.compare, a, b)
    except BadInput as error:
        return visit.show(template, status=error.status, compared=None, refusal=error)
    return visit.show(template, compared=compared)


@router.post("/models/activate")
async def activate(
    visit: Ops, version: Annotated[Name, Form()], force: Annotated[bool, Form()] = False
) -> Response:
    try:
        await _activate(visit, version, force=force)
    except ModelRefused as error:
        if not (lacking := error.extras.get("fields")):
            raise
        return visit.show(
            "model_refused.html", status=error.status, version=version, lacking=lacking
        )
    return visit.go("models", done="activated")


@router.post("/models/activate-first")
async def activate_first(visit: Ops, version: Annotated[Name, Form()]) -> Response:
    """Notice and shadow are set first, so that not one order is decided without them."""
    installation = visit.installation
    if installation.state.model_version:
        raise Conflict(_ALREADY_LIVE)
    manifest = await asyncio.to_thread(installation.models.check, version)
    form = await visit.request.form()
    typed = {name: str(form[name]) for name in ("notice", "shadow", "typed_in") if name in form}
    chosen = policy_form.read(typed, policy_form.typed_in(typed, visit.language))
    database = installation.database
    # Once a person has set the policy, activating no longer takes the model's time zone.
    await asyncio.to_thread(policy.adopt, database, timezone=manifest.timezone, notice_minutes=None)
    await asyncio.to_thread(policy.change, database, chosen, by=visit.key_name)
    await _activate(visit, version)
    return visit.go("models/try", done="activated")


async def _activate(visit: Visit, version: str, *, force: bool = False) -> None:
    await visit.runtime.workers.run(versions.activate, version, by=visit.key_name, force=force)
    await asyncio.to_thread(visit.runtime.catch_up)
