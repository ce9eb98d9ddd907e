"""Scoring at checkout."""

from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from app.api import guards
from app.api.access import TheRuntime, role
from app.api.openapi import json_body
from app.api.problems import Problem
from app.domain.access import Role
from app.domain.decisions import HeldBack
from app.errors import BadInput, LatecallError, TooLarge
from app.services.checkout.checkout import Checkout
from app.services.checkout.retries import as_answer
from app.services.shared.bodies import read_json, read_large_json
from app.services.shared.order_schema import MOST_IN_BATCH

router = APIRouter(tags=["Checkout"], dependencies=[role(Role.CHECKOUT)])

_MOST_BATCH_BYTES = 32 * 2**20
_ORDER = {"$ref": "#/components/schemas/Order"}
_BATCH = {
    "type": "object",
    "required": ["orders"],
    "additionalProperties": False,
    "properties": {"orders": {"type": "array", "items": _ORDER, "maxItems": MOST_IN_BATCH}},
}


class Options(BaseModel, extra="forbid"):
    """Unknown ones are refused: a misspelt dry_run must not store an order."""

    dry_run: bool = Field(default=False, description="Store nothing and raise no alert")
    suggest: bool = Field(default=False, description="Add suggested_promise")


class Decision(BaseModel):
    order_id: str | None
    late_probability: float
    alert: bool
    threshold: float
    held_back: HeldBack | None
    model_version: str
    policy_version: int
    warnings: list[str]
    suggested_promise: str | None = Field(
        default=None, description="On request: the earliest promise that would not alert"
    )


class Refusal(BaseModel):
    error: Problem


class Decisions(BaseModel):
    results: list[Decision | Refusal]


@router.post("/predict", response_model=Decision, openapi_extra=json_body(_ORDER))
async def predict(
    request: Request, runtime: TheRuntime, options: Annotated[Options, Query()]
) -> Response:
    """Will this order be late? Answered once the decision is durably stored; safe to retry."""
    [result] = await _results(runtime.checkout, [read_json(await request.body())], options)
    if isinstance(result, LatecallError):
        raise result
    return _respond(result)


@router.post("/predict/batch", response_model=Decisions, openapi_extra=json_body(_BATCH))
async def predict_batch(
    request: Request, runtime: TheRuntime, options: Annotated[Options, Query()]
) -> Response:
    """Many orders, answered in their order. A bad one's place holds its error."""
    guards.allow(request, _MOST_BATCH_BYTES)
    body = await request.body()
    runtime.checkout.refuse_if_full()
    orders = _orders(read_large_json(body, _MOST_BATCH_BYTES))
    return _respond({"results": await _results(runtime.checkout, orders, options)})


async def _results(checkout: Checkout, orders: list[Any], options: Options) -> list[Any]:
    """For each order, its decision as JSON takes it, or its error."""
    answers = await checkout.answer(orders, dry_run=options.dry_run)
    results = [each if isinstance(each, LatecallError) else as_answer(each) for each in answers]
    if options.suggest:
        for result, promise in zip(results, await checkout.suggest(orders), strict=True):
            if isinstance(result, dict):
                result["suggested_promise"] = promise
    return results


def _respond(content: Any) -> Response:
    body = orjson.dumps(content, default=lambda error: {"error": error.problem()})
    return Response(body, media_type="application/json")


def _orders(body: Any) -> list[Any]:
    if not isinstance(body, dict) or not isinstance(orders := body.get("orders"), list):
        raise BadInput.at("orders", 'the body must be {"orders": [...]}')
    if unknown := body.keys() - {"orders"}:
        raise BadInput.at(min(unknown), "is not a field of a batch; options go in the query")
    if len(orders) > MOST_IN_BATCH:
        raise TooLarge(f"A batch may have at most {MOST_IN_BATCH:,} orders. Send several.")
    return orders
