"""From an uploaded file, or from the stored orders, to a new model."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from fastapi import Response
from starlette.datastructures import FormData, UploadFile

from app.api import guards
from app.console import policy_form, training_form
from app.console.language import N_
from app.console.routing import new_router
from app.console.visit import Ops, Visit
from app.domain.policy import Policy
from app.domain.text import Name
from app.errors import BadInput, NotFound
from app.services.admin import policy
from app.services.models import training_files, training_run, trainings, versions
from app.services.models.trainings import Kind, Training
from app.services.shared.bodies import MOST_ROWS, MOST_UPLOAD_BYTES

router = new_router()

_PAGE = "models/trainings/{training_id}"
_NO_FILE = N_("Choose a file of past orders.")
_LONGEST_FILE_NAME = 200


@router.get("/models/new")
def start_page(visit: Ops) -> Response:
    installation = visit.installation
    return visit.show(
        "training_start.html",
        unfinished=trainings.unfinished(installation.database),
        newest=max(installation.models.versions(), default=None),
        has_stored_orders=trainings.has_stored_orders(installation.database),
        most_bytes=MOST_UPLOAD_BYTES,
        most_rows=MOST_ROWS,
    )


@router.post("/models/new/files")
async def upload(visit: Ops) -> Response:
    """The files are only ever read as tables. Nothing here can load a model."""
    guards.allow(visit.request, MOST_UPLOAD_BYTES)
    async with visit.request.form(max_files=2, max_fields=10) as form:
        files: dict[Kind, tuple[str, BinaryIO]] = {
            kind: (file.filename[:_LONGEST_FILE_NAME], file.file)
            for kind in training_form.MEANINGS_IN
            if isinstance(file := form.get(kind), UploadFile) and file.filename
        }
        if "history" not in files:
            raise BadInput(_NO_FILE)
        database = visit.installation.database
        training = await asyncio.to_thread(training_files.keep, database, files, by=visit.key_name)
    await visit.runtime.workers.run(training_files.look_inside, training.id)
    return Response(status_code=201, headers={"Location": visit.link(_page_of(training.id))})


@router.post("/models/new/stored")
def from_stored_orders(visit: Ops) -> Response:
    installation = visit.installation
    until = trainings.first_day_held_back(installation, versions.active_manifest(installation))
    training = Training(created_by=visit.key_name, until=until.isoformat() if until else None)
    trainings.create(installation.database, training)
    return visit.go(_page_of(training.id))


@router.get(f"/{_PAGE}")
def training_page(visit: Ops, training_id: Name) -> Response:
    try:
        training = trainings.get(visit.installation.database, training_id)
    except NotFound:
        return visit.show("training_gone.html", status=NotFound.status, why=trainings.GONE)
    if training.state == "draft":
        return _show_draft(visit, training)
    if training.model_version:
        return visit.go("models/report", version=training.model_version)
    is_running = training.state == "running"
    return visit.show("training_run.html" if is_running else "imported.html", training=training)


@router.get(f"/{_PAGE}/progress")
def progress(visit: Ops, training_id: Name) -> Response:
    """Has no content once the run has ended, which tells the page to load itself again."""
    training = trainings.get(visit.installation.database, training_id)
    if training.state != "running":
        return Response(status_code=204)
    return visit.show("parts/progress.html", training=training)


@router.post(f"/{_PAGE}")
async def confirm(visit: Ops, training_id: Name) -> Response:
    visit.form_page = _page_of(training_id)
    form = await visit.request.form()
    if refusal := await asyncio.to_thread(_store_choices, visit, training_id, form):
        return refusal
    training = await asyncio.to_thread(trainings.get, visit.installation.database, training_id)
    files = training.files.values()
    if not all(file.preview for file in files):
        await visit.runtime.workers.run(training_files.look_inside, training_id)
    elif not any(file.problem for file in files):
        await asyncio.to_thread(training_run.start, visit.installation, training_id)
    return visit.go(_page_of(training_id))


@router.post(f"/{_PAGE}/stop")
def stop(visit: Ops, training_id: Name) -> Response:
    trainings.stop_run(visit.installation.database, training_id)
    return visit.go(_page_of(training_id))


@router.post(f"/{_PAGE}/discard")
def discard(visit: Ops, training_id: Name) -> Response:
    database = visit.installation.database
    if (training := trainings.get(database, training_id)).state != "done":
        trainings.discard(database, training)
    return visit.go("models/new", done="discarded")


def _store_choices(visit: Visit, training_id: str, form: FormData) -> Response | None:
    """Returns the form again if a price or the time zone is wrong."""
    database, in_force = visit.installation.database, visit.installation.policy
    typed = {name: value for name, value in form.items() if isinstance(value, str)}
    seen, at_fault = policy_form.seen(typed) or in_force, []
    changes = policy_form.changes(typed, seen, visit.language)
    try:
        in_force.changed(changes)
    except BadInput as error:
        at_fault = policy_form.at_fault(error)
    zone = seen.timezone if "timezone" in at_fault else changes.get("timezone", seen.timezone)
    with trainings.changing(database, training_id) as training:
        if training.state != "draft":
            return None
        for kind, file in training.files.items():
            training.files[kind] = training_form.read(kind, file, form, zone)
        training.until = typed.get("until") or None
        training.only_import = "only_import" in typed
    if at_fault:
        return _show_draft(visit, training, policy_form.kept(typed, visit.language), at_fault, seen)
    # Once a model serves, the policy changes only after a review, and the zone is only the file's.
    if changes and visit.installation.state.model_version is None:
        policy.change(database, changes, by=visit.key_name)
    return None


def _show_draft(
    visit: Visit,
    training: Training,
    typed: Mapping[str, str] | None = None,
    at_fault: Sequence[str] = (),
    seen: Policy | None = None,
) -> Response:
    values = policy_form.fields(visit.installation.policy, visit.language)
    if (history := training.files.get("history")) and history.options.timezone:
        values["timezone"] = history.options.timezone
    return visit.show(
        "training_draft.html",
        status=BadInput.status if at_fault else 200,
        training=training,
        page=_page_of(training.id),
        form=training_form,
        values=values | dict(typed or {}),
        at_fault=at_fault,
        seen=seen,
    )


def _page_of(training_id: str) -> str:
    return _PAGE.format(training_id=training_id)
