"""Listing and activating models."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

import orjson
from pydantic import BaseModel, Field

from app.domain import times
from app.domain.times import Timestamp
from app.errors import Conflict, LatecallError, ModelRefused, NotFound
from app.ml.registry.manifest import Manifest
from app.services.admin import policy
from app.services.checkout.intake import Intake
from app.services.outcomes import history_import
from app.services.shared import conditions
from app.services.shared.installation import Installation
from app.store import periods, state

if TYPE_CHECKING:
    from app.ml.registry.model import Model

_RECENT_ORDERS = 100
_TOLERATED_REFUSALS = 0.05


class ModelSummary(BaseModel):
    version: str
    active: bool
    created_at: Timestamp | None = None
    source: str | None = None
    recipe: str | None = None
    fields: list[str] = []
    orders: int | None = None
    last_order_at: Timestamp | None = None
    saving: float | None = Field(default=None, description="On its held-out period")
    roc_auc: float | None = None
    problem: str | None = Field(default=None, description="Why it is damaged")


def listing(installation: Installation) -> list[ModelSummary]:
    return [summary(installation, version) for version in installation.models.versions()]


def summary(installation: Installation, version: str) -> ModelSummary:
    active = version == installation.state.model_version
    try:
        manifest = installation.models.check(version)
    except ModelRefused as error:
        return ModelSummary(version=version, active=active, problem=error.detail)
    validation = manifest.validation
    return ModelSummary(
        **manifest.model_dump(include=set(ModelSummary.model_fields) - {"fields"}),
        active=active,
        fields=[field.name for field in manifest.fields],
        saving=validation and validation.rows["model"].saving,
        roc_auc=validation and validation.roc_auc,
    )


def active_manifest(installation: Installation) -> Manifest | None:
    """None if no model is active, or if its manifest cannot be read."""
    try:
        return installation.models.manifest(installation.state.model_version or "")
    except (NotFound, ModelRefused):
        return None


def previous(installation: Installation) -> str | None:
    with installation.database.read() as connection:
        return state.previous_model(connection)


def share_active(installation: Installation) -> None:
    """A model that an earlier release activated is not yet in the database."""
    if version := installation.state.model_version:
        # Checkout reports a model that is missing or damaged.
        with suppress(NotFound, ModelRefused):
            installation.models.share(version)


def resolve(installation: Installation, name: str) -> str:
    """A version, from itself or from the word `active` or `latest`."""
    words = {
        "active": installation.state.model_version,
        "latest": max(installation.models.versions(), default=""),
    }
    if not (version := words.get(name, name)):
        raise NotFound(f"There is no {name} model yet. Train one with `latecall train FILE`.")
    return version


def activate(
    installation: Installation, version: str, *, by: str, force: bool = False
) -> ModelSummary:
    """The switch comes last, once all that the model needs is in place."""
    version = resolve(installation, version)
    model = installation.models.load_afresh(version)
    if not force:
        _refuse_if_orders_would_be(installation, model)
    with installation.database.read() as connection:
        imported = state.was_ever_active(connection, version)
    if not imported and (history := installation.models.history(version)) is not None:
        history_import.store(installation, history, model.manifest.watermark)
    manifest = model.manifest
    if manifest.inputs is None or installation.refreshed().state.model_version is None:
        policy.adopt(
            installation.database,
            timezone=manifest.timezone,
            notice_minutes=manifest.notice_minutes,
        )
    installation = installation.refreshed()
    if watermark := installation.state.conditions_watermark:
        conditions.publish(installation, model, watermark)
    installation.models.share(version)
    with installation.database.write() as connection:
        state.activate(connection, version, by, times.now())
    installation.models.forget_history(version)
    return summary(installation.refreshed(), version)


def activate_new(installation: Installation, version: str, *, by: str, asked: bool) -> None:
    """The first model becomes active by itself. A later one does only if the user has asked."""
    if asked or installation.refreshed().state.model_version is None:
        activate(installation, version, by=by)


def remove(installation: Installation, version: str) -> str:
    version = resolve(installation, version)
    if version == installation.state.model_version:
        raise Conflict(f"Model {version} is active. Activate another one first.")
    installation.models.remove(version)
    return version


def _refuse_if_orders_would_be(installation: Installation, model: "Model") -> None:
    with installation.database.read() as connection:
        recent = periods.latest(
            connection, _RECENT_ORDERS, ["fields", "decided_at", "policy_version"]
        )
    intake = Intake(model.manifest)
    at_fault: Counter[str] = Counter()
    for fields, decided_at, policy_version in recent.iter_rows():
        then = installation.policy_of(policy_version)
        try:
            intake.read(orjson.loads(fields), then, decided_at, needs_id=False)
        except LatecallError as error:
            at_fault.update({str(fault["loc"][0]) for fault in error.extras.get("errors", ())})
    if lacking := sorted(f for f, n in at_fault.items() if n > _TOLERATED_REFUSALS * recent.height):
        raise ModelRefused(
            f"Model {model.version} needs {', '.join(lacking)}, which recent orders lack or send "
            "in another form, so checkout would be refused. Send it from checkout first, or train "
            "with --like ORDER.json or --drop.",
            fields=lacking,
        )
