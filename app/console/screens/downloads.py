"""Files to take away."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import Query, Response

from app.api.downloads import download
from app.console import words
from app.console.days import Days
from app.console.language import translated
from app.console.routing import new_router
from app.console.screens.explorer import as_download
from app.console.visit import Agent, Ops, Visit
from app.domain.alerts import Status
from app.domain.period import Period
from app.services.evaluation import explorer, exports, order_export
from app.services.evaluation.exports import Wording
from app.services.evaluation.report import ReportQuery

router = new_router()

Spreadsheet = Annotated[Literal["xlsx", "csv"], Query(alias="format")]


@router.get("/download/queue")
async def waiting_calls(visit: Agent, kind: Spreadsheet = "xlsx") -> Response:
    return await _alerts(visit, "calls", Period(), "open", kind)


@router.get("/download/alerts")
async def alerts(
    visit: Ops, days: Days, status: Status | None = None, kind: Spreadsheet = "xlsx"
) -> Response:
    return await _alerts(visit, "_".join(("alerts", *days.ends)), days.period, status, kind)


@router.get("/download/days")
async def report_by_day(visit: Ops, days: Days, kind: Spreadsheet = "xlsx") -> Response:
    start, end = days.ends

    async def write(out: Path) -> None:
        query = ReportQuery(start=start, end=end)
        await visit.runtime.workers.run(exports.export_days, query, _wording(visit), out, kind)

    return await download(f"report_{start}_{end}", kind, write)


@router.get("/download/orders")
async def orders(visit: Ops, days: Days, kind: Spreadsheet = "xlsx") -> Response:
    start, end = days.ends

    async def write(out: Path) -> None:
        await visit.runtime.workers.run(order_export.export_orders, start, end, out, kind)

    return await download(f"orders_{start}_{end}", kind, write)


@router.get("/download/report")
async def report_for_a_manager(visit: Ops, days: Days) -> Response:
    study = await visit.runtime.workers.run(explorer.study_period, *days.ends)
    return await as_download(visit, study, days)


async def _alerts(
    visit: Visit, name: str, period: Period, status: Status | None, kind: Spreadsheet
) -> Response:
    async def write(out: Path) -> None:
        run = visit.runtime.workers.run
        await run(exports.export_alerts, period, status, _wording(visit), out, kind)

    return await download(name, kind, write)


def _wording(visit: Visit) -> Wording:
    return Wording(
        headers=translated(words.TABLES["COLUMNS"], visit.language),
        states=translated(words.TABLES["STATES"], visit.language),
    )
