"""Stored orders, and their outcomes."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from app.api import uploads
from app.api.access import InPath, OrderSystem, TheInstallation, TheRuntime, role
from app.api.downloads import download
from app.api.openapi import json_or_file_body
from app.domain.access import Role
from app.files.export import MEDIA_TYPES
from app.services.calls import erasing, orders
from app.services.calls.orders import Amendment, StoredOrder
from app.services.evaluation import order_export
from app.services.outcomes import recording
from app.services.outcomes.recording import Outcomes, Recorded
from app.services.shared.bodies import validated
from app.services.shared.order_schema import Time

router = APIRouter(tags=["Orders"])


class OutcomeForm(BaseModel, extra="forbid"):
    complete_through: Time | None = Field(description="A time, or `null` for a partial list")


class ExportQuery(BaseModel, extra="forbid"):
    start: str | None = Field(default=None, alias="from", description="Of ordered_at")
    end: str | None = Field(default=None, alias="to", description="A date includes its day")
    format: Literal["csv", "xlsx", "parquet"] = "csv"


@router.post(
    "/outcomes",
    dependencies=[role(Role.CHECKOUT)],
    openapi_extra=json_or_file_body(Outcomes, OutcomeForm),
)
async def post_outcomes(request: Request, runtime: TheRuntime) -> Recorded:
    """Deliveries and cancellations. Safe to repeat; a different time corrects the earlier one."""
    if uploads.is_form(request):
        async with uploads.table_file(request) as (upload, fields):
            through = validated(OutcomeForm, fields).complete_through
            return await runtime.workers.run(recording.record_file, upload, through)
    async with uploads.json_file(request) as body:
        return await runtime.workers.run(recording.record_json, body)


@router.get(
    "/orders",
    dependencies=[role()],
    response_class=FileResponse,
    responses={200: {"content": {MEDIA_TYPES[name]: {} for name in ("csv", "xlsx", "parquet")}}},
)
async def export_orders(
    runtime: TheRuntime, query: Annotated[ExportQuery, Query()]
) -> FileResponse:
    """The rows behind a report, without contact details."""

    async def write(out: Path) -> None:
        await runtime.workers.run(
            order_export.export_orders, query.start, query.end, out, query.format
        )

    return await download("orders", query.format, write)


@router.get("/orders/{order_id:path}", dependencies=[role(Role.AGENT)])
def get_order(installation: TheInstallation, order_id: InPath) -> StoredOrder:
    return orders.look_up(installation, order_id)


@router.patch("/orders/{order_id:path}")
def amend_order(
    installation: TheInstallation, caller: OrderSystem, order_id: InPath, amendment: Amendment
) -> StoredOrder:
    """Correct the contact, or move the promise. The answer holds no contact details."""
    orders.amend(installation, order_id, amendment, by=caller.name)
    return orders.look_up(installation, order_id).without_personal_details()


@router.delete(
    "/orders/{order_id:path}/contact", status_code=204, dependencies=[role(Role.CHECKOUT)]
)
def erase_contact(installation: TheInstallation, order_id: InPath) -> None:
    """Erase the contact details and call notes now."""
    erasing.erase_on_request(installation, order_id)
