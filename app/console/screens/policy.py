"""The policy and its history. A change is always shown before it is made."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from fastapi import Form, Response

from app.console import policy_form
from app.console.routing import new_router
from app.console.visit import Ops, Visit
from app.domain import schedule
from app.domain.policy import Policy
from app.errors import BadInput, Conflict
from app.services.admin import policy
from app.services.models import versions
from app.services.shared.bodies import read_json
from app.services.watching import rescheduling

router = new_router()


@router.get("/policy")
def policy_page(visit: Ops, changes: str = "{}") -> Response:
    """`changes` are those of a review that was cancelled. They go back into the form."""
    drafted = visit.installation.policy.changed(_as_changes(changes))
    return _show(visit, policy_form.fields(drafted, visit.language), drafted != _in_force(visit))


@router.get("/policy/review")
def review(visit: Ops) -> Response:
    typed = visit.request.query_params
    seen = policy_form.seen(typed) or _in_force(visit)
    try:
        return _review(visit, policy_form.changes(typed, seen, visit.language), seen)
    except BadInput as error:
        values = policy_form.fields(seen, visit.language) | policy_form.kept(typed, visit.language)
        return _show(visit, values, at_fault=policy_form.at_fault(error), seen=seen)


@router.post("/policy")
def apply(
    visit: Ops, changes: Annotated[str, Form()], seen: Annotated[str, Form()] = ""
) -> Response:
    """If the policy has changed since the review, the outcome may differ, so it is shown again."""
    wanted, reviewed = _as_changes(changes), policy_form.seen({"seen": seen})
    try:
        policy.change(visit.installation.database, wanted, by=visit.key_name, expecting=reviewed)
    except Conflict:
        return visit.go("policy/review-again", changes=changes, seen=seen)
    return visit.go("policy", done="policy")


@router.get("/policy/review-again")
def review_again(visit: Ops, changes: str, seen: str = "") -> Response:
    reviewed = policy_form.seen({"seen": seen}) or _in_force(visit)
    return _review(visit, _as_changes(changes), reviewed, is_repeated=True)


def _review(
    visit: Visit, wanted: Mapping[str, Any], seen: Policy, *, is_repeated: bool = False
) -> Response:
    current = _in_force(visit)
    proposed = current.changed(wanted)
    if "threshold" in wanted and proposed.threshold == proposed.cost_optimal_threshold:
        proposed = proposed.changed({"threshold": None})
    changes = policy.differences(current, proposed)
    reschedules = schedule.differs(current, proposed) and (current.notice or proposed.notice)
    return visit.show(
        "policy_review.html",
        current=current,
        proposed=proposed,
        changes=changes,
        new_values={name: change.new for name, change in changes.items()},
        meanwhile=policy.differences(seen, current),
        is_repeated=is_repeated,
        falling_due=rescheduling.falling_due(visit.installation, proposed) if reschedules else None,
    )


def _show(
    visit: Visit,
    values: Mapping[str, str],
    is_draft: bool = False,
    *,
    at_fault: Sequence[str] = (),
    seen: Policy | None = None,
) -> Response:
    manifest = versions.active_manifest(visit.installation)
    return visit.show(
        "policy.html",
        status=BadInput.status if at_fault else 200,
        policy=_in_force(visit),
        seen=seen,
        values=values,
        is_draft=is_draft,
        at_fault=at_fault,
        validation=manifest and manifest.validation,
        history=policy.history(visit.installation.database),
    )


def _in_force(visit: Visit) -> Policy:
    return visit.installation.policy


def _as_changes(text: str) -> dict[str, Any]:
    if not isinstance(changes := read_json(text.encode(errors="replace"), "changes"), dict):
        raise BadInput.at("changes", "must be a JSON object")
    return changes
