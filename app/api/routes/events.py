"""Tracking events, histories to import, and the watermarks."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from app.api import uploads
from app.api.access import TheInstallation, TheRuntime, role
from app.api.openapi import file_body, json_or_file_body
from app.domain.access import Role
from app.services.outcomes import importing
from app.services.outcomes.importing import Imported
from app.services.shared import watermarks
from app.services.shared.bodies import validated
from app.services.shared.order_schema import Time
from app.services.shared.watermarks import WatermarkCorrection, Watermarks
from app.services.watching import events
from app.services.watching.events import RecordedEvents, SentEvents

router = APIRouter(tags=["Orders"])


class EventsForm(BaseModel, extra="forbid"):
    complete_through: Time | None = Field(
        default=None, description="Every event up to this time has now been sent"
    )


class HistoryForm(BaseModel, extra="forbid"):
    """It has only the file and the file options."""


@router.post(
    "/events",
    dependencies=[role(Role.CHECKOUT)],
    openapi_extra=json_or_file_body(SentEvents, EventsForm),
)
async def post_events(request: Request, runtime: TheRuntime) -> RecordedEvents:
    """What has happened to orders since checkout. Safe to repeat, and to send in any order."""
    if uploads.is_form(request):
        async with uploads.table_file(request) as (upload, fields):
            through = validated(EventsForm, fields).complete_through
            return await runtime.workers.run(events.record_file, upload, through)
    async with uploads.json_file(request) as body:
        return await runtime.workers.run(events.record_json, body)


@router.post("/history", dependencies=[role()], openapi_extra=file_body(HistoryForm))
async def post_history(request: Request, runtime: TheRuntime) -> Imported:
    """Store past orders. They feed live conditions and training, and raise no alerts."""
    async with uploads.table_file(request) as (upload, fields):
        validated(HistoryForm, fields)
        return await runtime.workers.run(importing.import_file, upload)


@router.get("/watermarks", dependencies=[role()])
def get_watermarks(installation: TheInstallation) -> Watermarks:
    return watermarks.read(installation.database)


@router.patch("/watermarks", dependencies=[role()])
async def correct_watermarks(runtime: TheRuntime, correction: WatermarkCorrection) -> Watermarks:
    """For a watermark that was sent by mistake. This is the only call that moves one back."""
    return await runtime.workers.run(watermarks.correct, correction)
