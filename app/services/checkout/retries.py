"""Answering an order that has been decided before."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import orjson

from app.domain import text
from app.errors import BadInput, LatecallError, OrderConflict, TooLarge
from app.services.checkout.intake import Intake, Order
from app.services.shared.installation import Installation
from app.store import orders
from app.store.orders import Decided


def as_answer(decided: Decided) -> dict[str, Any]:
    """The decision as checkout hears it."""
    return {
        "order_id": decided.order_id,
        "late_probability": decided.late_probability,
        "alert": decided.alert,
        "threshold": decided.threshold,
        "held_back": decided.held_back,
        "model_version": decided.model_version,
        "policy_version": decided.policy_version,
        "warnings": orjson.loads(decided.warnings) if decided.warnings else [],
    }


def read_again(intake: Intake, decided: Decided, zone: str) -> Order:
    return intake.read(orjson.loads(decided.fields), zone, decided.decided_at, needs_id=False)


class Retries:
    """A retry is judged by the model that made the decision, at the time that it was made."""

    def __init__(self, site: Installation) -> None:
        self._site = site
        self._intake: Callable[[str], Intake] = lru_cache(maxsize=8)(
            lambda version: Intake(site.models.manifest(version))
        )

    def answer(self, sent: Any, decided: Decided) -> Decided | LatecallError:
        try:
            changed = self._changed_fields(sent, decided)
        except BadInput as error:
            changed = [str(fault["loc"][0]) for fault in error.extras["errors"]]
        return _conflict(decided, changed) if changed else decided

    def excuse(
        self, sent: Sequence[Sequence[Any]], answers: list[list[Decided | LatecallError]]
    ) -> None:
        """Give refused orders their stored answer, where they were acceptable when first sent."""
        refused = [
            (own, n, one, order_id)
            for theirs, own in zip(sent, answers, strict=True)
            for n, one in enumerate(theirs)
            if isinstance(own[n], BadInput) and (order_id := _order_id(one))
        ]
        with self._site.database.read() as connection:
            known, _ = orders.known(connection, [order_id for *_, order_id in refused])
        for own, n, one, order_id in refused:
            if decided := known.get(order_id):
                try:
                    changed = self._changed_fields(one, decided)
                except (BadInput, TooLarge):
                    continue
                own[n] = _conflict(decided, changed) if changed else decided

    def _changed_fields(self, sent: Any, decided: Decided) -> list[str]:
        try:
            intake = self._intake(decided.model_version)
        except LatecallError:
            # Its folder is gone, so every field that was stored has to match.
            stored = orjson.loads(decided.fields)
            return [name for name, value in stored.items() if sent.get(name) != value]
        zone = self._site.policy.timezone
        first, again = (
            read_again(intake, decided, zone),
            intake.read(sent, zone, decided.decided_at),
        )
        before, now = intake.row(first), intake.row(again)
        for order, row in ((first, before), (again, now)):
            if order.values.get("ordered_at") is None:
                row["ordered_at"] = None
        return [name for name in before if before[name] != now[name]]


def _order_id(sent: Any) -> str | None:
    order_id = sent.get("order_id") if isinstance(sent, dict) else None
    usable = type(order_id) is int or (isinstance(order_id, str) and order_id.isprintable())
    return text.order_id(str(order_id)) if usable else None


def _conflict(decided: Decided, changed: list[str]) -> OrderConflict:
    return OrderConflict(
        f"This order was already decided with another {', '.join(changed)}. The first decision "
        "stands. To move its promise or correct its contact, use PATCH /orders/{order_id}.",
        decision=as_answer(decided),
    )
