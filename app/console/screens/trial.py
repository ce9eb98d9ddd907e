"""Trying an order in a form, and a first request for the order system."""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import Form, Response

from app.console.language import Language, choose
from app.console.routing import fields_at_fault, new_router
from app.console.typed_numbers import as_typed, read_number
from app.console.visit import Ops, Visit
from app.domain import times
from app.domain.access import Role
from app.domain.text import Name
from app.errors import BadInput, Conflict, LatecallError
from app.ml.registry.manifest import Manifest
from app.services.admin import access
from app.services.shared.order_schema import example_order

router = new_router()

_PAGE = "models/try"
# Keeps a model's field, which may have any name, apart from the page's own parameters.
_FIELD = "order."


@router.get(f"/{_PAGE}")
async def try_an_order(visit: Ops) -> Response:
    """It is a dry run: nothing is stored, and nobody is called."""
    manifest, query = _serving(visit), visit.request.query_params
    typed = {name.removeprefix(_FIELD): query[name] for name in query if name.startswith(_FIELD)}
    if not typed:
        return _show(visit)
    order = _as_order(manifest, typed, choose(query.get("typed_in"), visit.language))
    [answer] = await visit.runtime.checkout.answer([order], dry_run=True)
    if isinstance(answer, BadInput):
        return _show(visit, order, status=answer.status, at_fault=fields_at_fault(answer))
    if isinstance(answer, LatecallError):
        raise answer
    return _show(visit, order, decision=answer)


@router.post(f"/{_PAGE}")
def make_key(visit: Ops, name: Annotated[Name, Form()]) -> Response:
    visit.form_page, manifest = _PAGE, _serving(visit)
    try:
        key = access.create_key(visit.installation, name=name, role=Role.CHECKOUT)
    except Conflict:
        return _show(visit, status=Conflict.status, taken=name)
    visit.runtime.live.refresh()
    # Behind a proxy, only the browser knows the address that the service has from outside.
    origin = visit.request.headers.get("origin") or str(visit.request.base_url).rstrip("/")
    words = [
        *("curl", f"{origin}/predict?dry_run=true"),
        *("-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"),
        *("-d", json.dumps(example_order(manifest), ensure_ascii=False)),
    ]
    return _show(visit, key=key, command=shlex.join(words))


def _serving(visit: Visit) -> Manifest:
    return visit.runtime.checkout.serving().model.manifest


def _as_order(manifest: Manifest, typed: Mapping[str, str], language: Language) -> dict[str, Any]:
    """An empty field is unknown. Text that is no number goes on, to be refused by its name."""
    order: dict[str, Any] = {"promised_at": typed.get("promised_at") or None}
    for field in manifest.fields:
        order[field.name] = text = typed.get(field.name, "").strip() or None
        if text and field.kind == "number":
            with suppress(ValueError):
                order[field.name] = float(read_number(text, language))
    return order


def _example(manifest: Manifest, zone: str) -> dict[str, Any]:
    order = example_order(manifest)
    if not manifest.date_promises:
        promise = times.to_datetime(times.parse_time(order["promised_at"], zone))
        order["promised_at"] = f"{promise.astimezone(ZoneInfo(zone)):%Y-%m-%dT%H:%M}"
    return order


def _show(
    visit: Visit, order: Mapping[str, Any] | None = None, *, status: int = 200, **shown: Any
) -> Response:
    manifest = _serving(visit)
    order = order or _example(manifest, visit.installation.policy.timezone)
    nothing_yet: dict[str, Any] = dict.fromkeys(
        ("decision", "at_fault", "key", "command", "taken"), ""
    )
    return visit.show(
        "trial.html",
        status=status,
        model=manifest,
        headers={column.name: column.header for column in manifest.columns},
        values={
            name: as_typed(value, visit.language) if isinstance(value, float) else value or ""
            for name, value in order.items()
        },
        **nothing_yet | shown,
    )
