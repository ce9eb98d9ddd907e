"""What thresholds cost: on a labelled batch, and on the decisions really made."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import field_validator

from app.api import uploads
from app.api.access import TheRuntime, role
from app.api.openapi import json_or_file_body
from app.domain.evaluation import Evaluation
from app.services.evaluation import evaluate, report
from app.services.evaluation.report import Report, ReportQuery
from app.services.evaluation.schemas import EvaluateRequest, EvaluationOptions
from app.services.shared.bodies import validated

router = APIRouter(tags=["Evaluation"], dependencies=[role()])


class ReportParameters(ReportQuery):
    @field_validator("thresholds", mode="before")
    @classmethod
    def _with_commas(cls, values: Any) -> Any:
        return values and uploads.split_list(values)


@router.post("/evaluate", openapi_extra=json_or_file_body(EvaluateRequest, EvaluationOptions))
async def evaluate_batch(request: Request, runtime: TheRuntime) -> Evaluation:
    """The four cells and the cost of a labelled batch, at each threshold. Nothing is stored."""
    if uploads.is_form(request):
        async with uploads.table_file(request) as (upload, fields):
            options = validated(EvaluationOptions, fields)
            return await runtime.workers.run(evaluate.evaluate_file, upload, options)
    async with uploads.json_file(request) as body:
        return await runtime.workers.run(evaluate.evaluate_json, body)


@router.get("/report")
async def get_report(runtime: TheRuntime, query: Annotated[ReportParameters, Query()]) -> Report:
    """The decisions really made, at the prices in force when each was made, and the calls."""
    return await runtime.workers.run(report.report, ReportQuery(**dict(query)))
