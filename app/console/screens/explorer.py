"""Trying thresholds, prices and limits on a stored period or on a file."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse

from app.api import uploads
from app.console import policy_form
from app.console.charts import figures
from app.console.days import Chosen, Days
from app.console.document import document
from app.console.routing import new_router
from app.console.typed_numbers import read_number
from app.console.visit import Ops, Visit
from app.domain.costs import PRICES
from app.errors import BadInput
from app.services.evaluation import explorer, monitor
from app.services.evaluation.explorer import Study, WhatIf
from app.services.evaluation.schemas import EvaluationOptions
from app.services.shared import remembered
from app.services.shared.bodies import UploadOptions, validated

router = new_router()


@router.get("/explorer")
def explorer_page(visit: Ops, days: Days) -> Response:
    return visit.show("explorer.html", days=days, policy=visit.installation.policy)


@router.get("/explorer/period")
async def explore_period(visit: Ops, days: Days) -> Response:
    fields = visit.request.query_params
    question = _what_if(visit, fields)
    study = await visit.runtime.workers.run(explorer.explore_period, days.period, question)
    return await asyncio.to_thread(_show, visit, fields, study)


@router.post("/explorer/file")
async def explore_file(visit: Ops) -> Response:
    async with uploads.table_file(visit.request) as (upload, fields):
        question = _what_if(visit, fields)
        try:
            study, answers = await visit.runtime.workers.run(
                remembered.using_memory, explorer.explore_file, upload, question
            )
        except BadInput as error:
            return _show(visit, fields, None, upload.options, error)
    return await asyncio.to_thread(_show, visit, fields, study, answers)


@router.post("/explorer/report")
async def report_on_file(visit: Ops) -> Response:
    async with uploads.table_file(visit.request) as (upload, fields):
        question = replace(_what_if(visit, fields), with_pacing=True)
        study = await visit.runtime.workers.run(explorer.explore_file, upload, question)
    return await as_download(visit, study, upload.name or "")


@router.get("/explorer/report")
async def report_on_period(visit: Ops, days: Days) -> Response:
    question = replace(_what_if(visit, visit.request.query_params), with_pacing=True)
    study = await visit.runtime.workers.run(explorer.explore_period, days.period, question)
    return await as_download(visit, study, days)


async def as_download(visit: Visit, study: Study, about: Chosen | str) -> Response:
    """`about` is the stored days, or the name of a file, to which the monitor does not apply."""
    name, findings = "what-if" if study.what_if else "report", []
    if isinstance(about, Chosen):
        name = "_".join((name, *about.ends))
        about = visit.formats.days(about.span.first, about.span.last)
        findings = (await visit.runtime.workers.run(monitor.check)).findings
    page = await asyncio.to_thread(
        document,
        visit.installation,
        study,
        subject=about,
        language=visit.language,
        findings=findings,
    )
    return HTMLResponse(
        page, headers={"Content-Disposition": f'attachment; filename="{name}.html"'}
    )


def _what_if(visit: Visit, fields: Mapping[str, Any]) -> WhatIf:
    """The form's fields. A blank limit means none, and one that is not sent is the policy's."""
    language = policy_form.typed_in(fields, visit.language)

    def number(field: str, name: str | None = None) -> float | None:
        if not (typed := (fields.get(field) or "").strip()):
            return None
        with BadInput.naming(name or field):
            value = read_number(typed, language)
        return int(value) if value == int(value) else float(value)

    changes: dict[str, Any] = {name: number(name) for name in PRICES if fields.get(name)}
    if "max_alerts_per_day" in fields:
        limit = number("max_alerts_per_day", "daily_capacity")
        if limit is not None or not fields.get("by_weekday"):
            changes["daily_capacity"] = limit
        if not fields.get("within_hours"):
            changes["calling_hours"] = None
    # Checked here, so that a wrong price is not shown as a fault of the file.
    visit.installation.policy.changed(changes)
    asked = {"threshold": fields.get("threshold") or None, "days": number("days")}
    options = validated(EvaluationOptions, asked)
    return WhatIf(changes, options.threshold, options.days, bool(fields.get("with_pacing")))


def _show(
    visit: Visit,
    fields: Mapping[str, Any],
    study: Study | None,
    answers: UploadOptions | None = None,
    error: BadInput | None = None,
) -> Response:
    return visit.show(
        "parts/exploration.html",
        status=error.status if error else 200,
        study=study,
        rows=[figures(row) for row in study.curve] if study else [],
        steps=explorer.STEPS,
        seen=policy_form.seen(fields),
        answers=answers,
        problem=error and error.problem(),
    )
