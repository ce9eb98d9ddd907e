"""Answering an order that has been decided before.

A retry is read as the first request was: by its model, in its time zone and at its time.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from app.domain import text
from app.domain.decisions import Decision
from app.errors import BadInput, LatecallError, OrderConflict, TooLarge
from app.services.checkout.intake import Intake
from app.services.shared.installation import Installation
from app.services.shared.models import Models
from app.store import orders
from app.store.orders import DecidedOrder


def as_answer(decision: Decision) -> dict[str, Any]:
    """The decision as checkout receives it."""
    return {
        "order_id": decision.order_id or None,
        "late_probability": decision.late_probability,
        "alert": decision.alert,
        "threshold": decision.threshold,
        "held_back": decision.held_back,
        "model_version": decision.model_version,
        "policy_version": decision.policy_version,
        "warnings": decision.warnings,
    }


@lru_cache(maxsize=8)
def intake_of(models: Models, version: str) -> Intake:
    return Intake(models.manifest(version))


def answer_known_orders(
    installation: Installation,
    sent: Sequence[Any],
    results: Sequence[Decision | DecidedOrder | LatecallError],
) -> list[Decision | LatecallError]:
    """The results, with an answer in place of each order that was decided before.

    That includes an order which today's model or time zone refuses, but which was valid then.
    """
    refused = {n: _order_id(sent[n]) for n, each in enumerate(results) if type(each) is BadInput}
    known: dict[str, DecidedOrder] = {}
    if refused:
        with installation.database.read() as connection:
            known, _ = orders.known(connection, list(refused.values()))
    answers: list[Decision | LatecallError] = []
    for n, result in enumerate(results):
        if isinstance(result, DecidedOrder):
            answers.append(_answer(installation, sent[n], result))
        elif isinstance(result, BadInput) and refused.get(n) in known:
            answers.append(_answer(installation, sent[n], known[refused[n]], if_invalid=result))
        else:
            answers.append(result)
    return answers


def _answer(
    installation: Installation, sent: Any, first: DecidedOrder, if_invalid: BadInput | None = None
) -> Decision | LatecallError:
    try:
        changed = _changed_fields(installation, sent, first)
    except (BadInput, TooLarge) as error:
        if if_invalid or isinstance(error, TooLarge):
            return if_invalid or error
        changed = [str(fault["loc"][0]) for fault in error.extras["errors"]]
    if not changed:
        return first.decision
    return OrderConflict(
        f"This order was already decided with another {', '.join(changed)}. The first decision "
        "stands. To move its promise or correct its contact, use PATCH /orders/{order_id}.",
        decision=as_answer(first.decision),
    )


def _changed_fields(installation: Installation, sent: Any, first: DecidedOrder) -> list[str]:
    order, decision, _ = first
    try:
        intake = intake_of(installation.models, decision.model_version)
    except LatecallError:
        # The model's folder is gone, so every field that was stored has to match.
        return [name for name, value in order.fields.items() if sent.get(name) != value]
    policy = installation.policy_of(decision.policy_version)
    again, zone = intake.read(sent, policy, decision.decided_at), policy.timezone
    before, now = intake.row(order, zone), intake.row(again, zone)
    for each, row in ((order, before), (again, now)):
        row["costs"] = each.prices
        if each.fields.get("ordered_at") is None:
            row["ordered_at"] = None
    return [name for name in before if before[name] != now[name]]


def _order_id(sent: Any) -> str:
    """Empty if the order has no usable id."""
    order_id = sent.get("order_id") if isinstance(sent, dict) else None
    usable = type(order_id) is int or (isinstance(order_id, str) and order_id.isprintable())
    return text.order_id(str(order_id)) if usable else ""
