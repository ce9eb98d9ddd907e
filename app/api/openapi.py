"""The OpenAPI document, with the active model's own fields and our own errors."""

from functools import lru_cache
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter

from app.api.problems import MEDIA_TYPE, Problem
from app.api.schemas import Schema, flattened, reference, without_defaults
from app.bootstrap import Runtime
from app.ml.registry.model import Model
from app.services.shared.bodies import UploadOptions
from app.services.shared.order_schema import example_order, order_type

_PROBLEM = {"content": {MEDIA_TYPE: {"schema": reference("Problem")}}}
_ANY_ORDER = {"type": "object", "description": "Its fields appear here once a model is active."}
_PROBLEMS = {
    "4XX": {"description": "Refused: `detail` says what to do", **_PROBLEM},
    "503": {"description": "Not now. Nothing was acknowledged; see Retry-After", **_PROBLEM},
}
_REQUEST_ID = {
    "name": "X-Request-ID",
    "in": "header",
    "description": "Comes back in the answer, and marks this request's lines in the log",
    "schema": {"type": "string"},
}


def json_body(schema: dict[str, Any]) -> dict[str, Any]:
    """For a route that reads its body itself."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def file_body(form_fields: type[BaseModel]) -> dict[str, Any]:
    form = form_fields.model_json_schema()
    file = {
        "type": "string",
        "format": "binary",
        "description": "CSV, Excel, Parquet or JSON Lines",
    }
    options = UploadOptions.model_json_schema()["properties"]
    form["properties"] = {"file": file, **form["properties"], **options}
    form["required"] = ["file", *form.get("required", ())]
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


def json_or_file_body(body: type[BaseModel], form_fields: type[BaseModel]) -> dict[str, Any]:
    described = json_body(body.model_json_schema())
    described["requestBody"]["content"] |= file_body(form_fields)["requestBody"]["content"]
    return described


def describe(api: FastAPI, runtime: Runtime) -> None:
    @lru_cache(maxsize=1)
    def without_order() -> dict[str, Any]:
        document = get_openapi(
            title=api.title, version=api.version, summary=api.summary, routes=api.routes
        )
        schemas = document["components"]["schemas"]
        for unused in ("HTTPValidationError", "ValidationError"):
            del schemas[unused]
        schemas["Problem"] = Problem.model_json_schema()
        for path in document["paths"].values():
            for method, operation in path.items():
                operation["responses"].pop("422", None)
                operation["responses"] |= _PROBLEMS
                operation.setdefault("parameters", []).append(_REQUEST_ID)
                for content in operation.get("requestBody", {}).get("content", {}).values():
                    content["schema"] = _named_body(content["schema"], method, schemas)
        document["components"]["schemas"] = flattened(schemas)
        return document

    def document() -> dict[str, Any]:
        model, base = runtime.checkout.model, without_order()
        order = _order(model, runtime.live.latest.policy.timezone) if model else _ANY_ORDER
        schemas = base["components"]["schemas"] | flattened({"Order": order})
        return base | {"components": base["components"] | {"schemas": schemas}}

    api.openapi = document  # type: ignore[method-assign]


def _named_body(body: Schema, method: str, schemas: dict[str, Schema]) -> Schema:
    """A reference to the body, which is added to `schemas`."""
    if "$ref" in body:
        name = body["$ref"].rpartition("/")[2]
    elif "properties" in body and "title" in body:
        name = f"{body['title']}Changes" if method == "patch" else body["title"]
        schemas[name] = body
    else:
        return body
    if method == "patch":
        # A generated client sends every default, which would undo what was set before.
        schemas[name] = without_defaults(schemas[name])
    return reference(name)


def _order(model: Model, zone: str) -> dict[str, Any]:
    manifest = model.manifest
    return TypeAdapter(order_type(manifest)).json_schema() | {
        "examples": [example_order(manifest)],
        # For `latecall replay`, which must read a file as this model does.
        "x-fields": {f.name: {"kind": f.kind, "digits": f.digits} for f in manifest.fields},
        "x-snapshot-step": model.plan and model.plan.step,
        "x-timezone": zone,
        "x-date-promises": manifest.date_promises,
    }
