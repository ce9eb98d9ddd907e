"""The labels that agents read in place of the names of fields and events."""

from typing import Annotated

from fastapi import Form, Response

from app.console.routing import new_router
from app.console.visit import Ops
from app.errors import BadInput
from app.services.calls import labels
from app.services.calls.labels import LabelChanges
from app.services.shared.bodies import validated

router = new_router()

_Column = Annotated[list[str], Form(default_factory=list)]


@router.get("/labels")
def all_labels(visit: Ops) -> Response:
    return visit.show("labels.html", labels=labels.listing(visit.installation))


@router.post("/labels")
def save(visit: Ops, key: _Column, was: _Column, label: _Column) -> Response:
    """Only what was edited is saved, so that an old form reverts nobody's change."""
    if not len(key) == len(was) == len(label):
        raise BadInput.at("label", "must be sent for each key")
    changes: dict[str, dict[str, str | None]] = {}
    for kind_and_name, old, new in zip(key, was, label, strict=True):
        kind, _, name = kind_and_name.partition(":")
        if new.strip() != old:
            changes.setdefault(kind, {})[name] = new.strip() or None
    labels.change(visit.installation, validated(LabelChanges, changes))
    return visit.go("labels", done="labelled")
