"""What operations runs: the policy, models and the monitor."""

import asyncio
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field, computed_field

from app.api.access import InPath, Ops, TheInstallation, TheRuntime, role
from app.api.openapi import json_body
from app.domain.health import Health
from app.domain.policy import Policy
from app.services.admin import policy
from app.services.admin.policy import PolicyEntry
from app.services.evaluation import monitor
from app.services.models import versions
from app.services.models.versions import ModelSummary
from app.services.watching import rescheduling

router = APIRouter(tags=["Operations"], dependencies=[role()])

Item = TypeVar("Item")


class Items(BaseModel, Generic[Item]):
    items: list[Item]


class PolicyInForce(Policy):
    version: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost_optimal_threshold(self) -> float:
        return super().cost_optimal_threshold

    @computed_field  # type: ignore[prop-decorator]
    @property
    def effective_threshold(self) -> float:
        return super().effective_threshold

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return super().warnings


class ChangedPolicy(PolicyInForce):
    orders_falling_due: int = Field(description="Waiting orders that this change decides at once")


@router.get("/policy")
def get_policy(installation: TheInstallation) -> PolicyInForce:
    return PolicyInForce(**dict(installation.policy), version=installation.state.policy_version)


@router.patch("/policy", openapi_extra=json_body(Policy.model_json_schema()))
def change_policy(
    installation: TheInstallation,
    caller: Ops,
    changes: Annotated[dict[str, Any], Body()],
    dry_run: Annotated[bool, Query(description="Show the change without making it")] = False,
) -> ChangedPolicy:
    """Only the fields that are sent change. Every process follows from its next decision."""
    proposed = installation.policy.changed(changes)
    falling_due = rescheduling.falling_due(installation, proposed)
    if not dry_run:
        policy.change(installation.database, changes, by=caller.name)
        installation = installation.refreshed()
        proposed = installation.policy
    version = installation.state.policy_version
    return ChangedPolicy(**dict(proposed), version=version, orders_falling_due=falling_due)


@router.get("/policy/history")
def get_policy_history(installation: TheInstallation) -> Items[PolicyEntry]:
    """Who changed what, and when. Newest first."""
    return Items(items=policy.history(installation.database))


@router.get("/models")
def list_models(installation: TheInstallation) -> Items[ModelSummary]:
    return Items(items=versions.listing(installation))


@router.post("/models/{version}/activate")
async def activate_model(
    runtime: TheRuntime,
    caller: Ops,
    version: InPath,
    force: Annotated[bool, Query(description="Even if recent orders lack its fields")] = False,
) -> ModelSummary:
    """Every process follows within two seconds. Going back is the same call."""
    active = await runtime.workers.run(versions.activate, version, by=caller.name, force=force)
    await asyncio.to_thread(runtime.catch_up)
    return active


@router.get("/monitor")
async def get_monitor(runtime: TheRuntime) -> Health:
    """Is the model still right, and is the data still arriving?"""
    return await runtime.workers.run(monitor.check)
