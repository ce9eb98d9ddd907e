"""Trying thresholds and prices on a stored period or on a file."""

import asyncio
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse

from app.api import uploads
from app.console.charts import figures
from app.console.days import Days
from app.console.document import document
from app.console.routing import new_router
from app.console.visit import Ops, Visit
from app.services.evaluation import explorer
from app.services.evaluation.explorer import Study
from app.services.evaluation.schemas import EvaluationOptions
from app.services.shared.bodies import validated

router = new_router()


@router.get("/explorer")
def explorer_page(visit: Ops, days: Days) -> Response:
    return visit.show("explorer.html", days=days, policy=visit.installation.policy)


@router.get("/explorer/period")
async def explore_period(visit: Ops, days: Days) -> Response:
    options = _options(visit.request.query_params)
    study = await visit.runtime.workers.run(explorer.explore_period, days.period, options)
    return await asyncio.to_thread(_show, visit, study, options)


@router.post("/explorer/file")
async def explore_file(visit: Ops) -> Response:
    async with uploads.table_file(visit.request) as (upload, fields):
        options = _options(fields)
        study = await visit.runtime.workers.run(explorer.explore_file, upload, options)
    return await asyncio.to_thread(_show, visit, study, options)


@router.post("/explorer/report")
async def report_on_file(visit: Ops) -> Response:
    async with uploads.table_file(visit.request) as (upload, fields):
        study = await visit.runtime.workers.run(explorer.study_file, upload, _options(fields))
    return await as_download(visit, study, upload.name or "")


@router.get("/explorer/report")
async def report_on_period(visit: Ops, days: Days) -> Response:
    options = _options(visit.request.query_params)
    study = await visit.runtime.workers.run(explorer.explore_period, days.period, options)
    return await as_download(visit, study, visit.formats.days(days.span.first, days.span.last))


async def as_download(visit: Visit, study: Study, subject: str) -> Response:
    page = await asyncio.to_thread(
        document, visit.installation, study, subject=subject, language=visit.language
    )
    return HTMLResponse(page, headers={"Content-Disposition": 'attachment; filename="report.html"'})


def _options(fields: Mapping[str, Any]) -> EvaluationOptions:
    return validated(
        EvaluationOptions,
        {name: fields.get(name) or None for name in EvaluationOptions.model_fields},
    )


def _show(visit: Visit, study: Study, options: EvaluationOptions) -> Response:
    return visit.show(
        "parts/exploration.html",
        study=study,
        rows=[figures(row) for row in study.curve],
        capacity=options.max_alerts_per_day,
        steps=explorer.STEPS,
    )
