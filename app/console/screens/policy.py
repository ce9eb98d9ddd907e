"""The policy and its history. A change is always shown before it is made."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any

from fastapi import Form, Response

from app.console.routing import fields_at_fault, new_router
from app.console.visit import Ops, Visit
from app.domain.policy import Policy
from app.errors import BadInput
from app.services.admin import policy
from app.services.shared.bodies import read_json

router = new_router()

_TEXT = ("currency", "timezone")
_PERCENT = {"threshold": "threshold_percent", "control_share": "control_share_percent"}


@router.get("/policy")
def policy_page(visit: Ops) -> Response:
    return _show(visit, typed={}, at_fault=[])


@router.get("/policy/review")
def review(visit: Ops) -> Response:
    current, typed = visit.installation.policy, visit.request.query_params
    try:
        proposed = current.changed(_read(typed))
    except BadInput as error:
        return _show(visit, typed, fields_at_fault(error))
    if proposed.threshold == proposed.cost_optimal_threshold:
        proposed = proposed.changed({"threshold": None})
    changes = policy.differences(current, proposed)
    return visit.show(
        "policy_review.html",
        current=current,
        proposed=proposed,
        changes=changes,
        new_values={name: change.new for name, change in changes.items()},
    )


@router.post("/policy")
def apply(visit: Ops, changes: Annotated[str, Form()]) -> Response:
    """Only the fields that were reviewed, so that a colleague's change meanwhile is kept."""
    if not isinstance(values := read_json(changes.encode(), "changes"), dict):
        raise BadInput.at("changes", "must be a JSON object")
    policy.change(visit.installation.database, values, by=visit.key_name)
    return visit.go("policy", done="policy")


def _show(visit: Visit, typed: Mapping[str, str], at_fault: list[str]) -> Response:
    return visit.show(
        "policy.html",
        status=BadInput.status if at_fault else 200,
        policy=visit.installation.policy,
        values=_as_typed(visit.installation.policy) | dict(typed),
        in_percent=_PERCENT,
        at_fault=at_fault,
        history=policy.history(visit.installation.database),
    )


def _as_typed(current: Policy) -> dict[str, str]:
    typed = {}
    for name, value in current:
        if isinstance(value, int | float):
            exact = Decimal(repr(value)) * (100 if name in _PERCENT else 1)
            value = f"{exact.normalize():f}"
        typed[_PERCENT.get(name, name)] = value or ""
    return typed


def _read(typed: Mapping[str, str]) -> dict[str, Any]:
    plain = {
        name: typed[name].strip() if name in _TEXT else _number(typed[name])
        for name in Policy.model_fields
        if name in typed
    }
    shares = {
        name: _number(typed[field], 100) for name, field in _PERCENT.items() if field in typed
    }
    return plain | shares


def _number(typed: str, divisor: int = 1) -> float | str | None:
    """What is no number goes on as text, for the policy to refuse by name."""
    try:
        number = float(Decimal(typed) / divisor)
    except (ArithmeticError, ValueError):
        return typed.strip() or None
    return int(number) if number.is_integer() else number
