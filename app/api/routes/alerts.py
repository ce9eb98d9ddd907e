"""The call centre's queue."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from app.api.access import Agent, InPath, TheInstallation, role
from app.domain.access import Role
from app.domain.alerts import Result
from app.domain.text import Name, Text
from app.services.calls import alerts, queue
from app.services.calls.alerts import AlertInFull, AlertPage, AlertQuery
from app.services.shared.order_schema import Time

router = APIRouter(prefix="/alerts", tags=["Call centre"])


class Acting(BaseModel, extra="forbid"):
    agent: Name | None = Field(default=None, description="Default: the key's name")


class Resolution(Acting):
    result: Result
    note: Text | None = None
    retry_at: Time | None = Field(default=None, description="With no_answer: the agreed time")
    attempt: int | None = Field(
        default=None, ge=1, description="The alert's attempts + 1. Makes no_answer safe to repeat"
    )


def _agent(caller: Agent, acting: Acting | None = None) -> str:
    return (acting and acting.agent) or caller.name


@router.get("", dependencies=[role(Role.AGENT)])
def list_alerts(installation: TheInstallation, query: Annotated[AlertQuery, Query()]) -> AlertPage:
    """Pass `next_cursor` back as `cursor`, with the same filters, for the next page."""
    return alerts.search(installation, query)


@router.post("/claim", response_model=AlertInFull, responses={204: {"description": "None is open"}})
def claim_next(
    installation: TheInstallation, caller: Agent, acting: Acting | None = None
) -> AlertInFull | Response:
    """Lease the open alert with the highest expected saving."""
    alert = queue.claim_next(installation, _agent(caller, acting))
    return alerts.in_full(installation, alert) if alert else Response(status_code=204)


@router.get("/{order_id:path}", dependencies=[role(Role.AGENT)])
def get_alert(installation: TheInstallation, order_id: InPath) -> AlertInFull:
    return alerts.look_up(installation, order_id)


@router.post("/{order_id:path}/claim")
def claim(
    installation: TheInstallation, caller: Agent, order_id: InPath, acting: Acting | None = None
) -> AlertInFull:
    """Lease this alert. Repeating renews the lease."""
    return alerts.in_full(installation, queue.claim(installation, order_id, _agent(caller, acting)))


@router.post("/{order_id:path}/resolve")
def resolve(
    installation: TheInstallation, caller: Agent, order_id: InPath, resolution: Resolution
) -> AlertInFull:
    """Record a call's result. It needs no lease, unless another agent holds one."""
    call = resolution.model_dump(exclude={"agent"})
    return alerts.in_full(
        installation, queue.resolve(installation, order_id, _agent(caller, resolution), **call)
    )


@router.post("/{order_id:path}/release")
def release(
    installation: TheInstallation, caller: Agent, order_id: InPath, acting: Acting | None = None
) -> AlertInFull:
    """Give the alert back to the queue."""
    return alerts.in_full(
        installation, queue.release(installation, order_id, _agent(caller, acting))
    )
