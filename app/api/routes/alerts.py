"""The call centre: its queue, and the customers who ring in."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, StrictBool

from app.api.access import Agent, InPath, TheInstallation, role
from app.domain import text
from app.domain.access import Role
from app.domain.calls import Result, Seat
from app.domain.text import Name, Text
from app.errors import BadInput
from app.services.calls import alerts, by_hand, finding, labels, orders, queue, results
from app.services.calls.alerts import AlertInFull, AlertPage, AlertQuery
from app.services.calls.finding import FoundOrders, OrderSearch
from app.services.calls.labels import AllLabels, LabelChanges
from app.services.calls.orders import StoredOrder
from app.services.shared.order_schema import OrderId, Time

router = APIRouter(tags=["Call centre"])


class Acting(BaseModel, extra="forbid"):
    agent: Name | None = Field(default=None, description="Default: the key's name")


class Noting(Acting):
    note: Text | None = None


class ByHand(Noting):
    order_id: OrderId


class OrderNote(Noting):
    reached: StrictBool = Field(default=False, description="The customer has been told")


class Resolution(Noting):
    result: Result
    retry_at: Time | None = Field(
        default=None, description="An agreed call-back: ISO 8601, or a time of day such as 14:30"
    )
    with_related: StrictBool = Field(default=False, description="The call covered those too")
    attempt: int | None = Field(
        default=None, ge=1, description="The alert's attempts + 1. Makes no_answer safe to repeat"
    )


def _seat(caller: Agent, acting: Acting | None = None) -> Seat:
    return Seat((acting and acting.agent) or caller.name)


@router.get("/alerts", dependencies=[role(Role.AGENT)])
def list_alerts(installation: TheInstallation, query: Annotated[AlertQuery, Query()]) -> AlertPage:
    """Pass `next_cursor` back as `cursor`, with the same filters, for the next page."""
    return alerts.search(installation, query)


@router.post(
    "/alerts",
    status_code=201,
    responses={200: {"model": AlertInFull, "description": "It was already in the queue"}},
)
def raise_alert(
    installation: TheInstallation, caller: Agent, wanted: ByHand, response: Response
) -> AlertInFull:
    """Raise an alert on a live order that has not ended, or reopen a finished one."""
    order_id = text.order_id(wanted.order_id)
    alert, is_new = by_hand.raise_alert(installation, order_id, _seat(caller, wanted), wanted.note)
    response.status_code = 201 if is_new else 200
    return alerts.in_full(installation, alert)


@router.post(
    "/alerts/claim", response_model=AlertInFull, responses={204: {"description": "None is ready"}}
)
def claim_next(
    installation: TheInstallation, caller: Agent, acting: Acting | None = None
) -> AlertInFull | Response:
    """Lease a call-back that is due, or else the alert with the highest expected saving."""
    alert = queue.claim_next(installation, _seat(caller, acting))
    return alerts.in_full(installation, alert) if alert else Response(status_code=204)


@router.get("/alerts/{order_id:path}", dependencies=[role(Role.AGENT)])
def get_alert(installation: TheInstallation, order_id: InPath) -> AlertInFull:
    return alerts.look_up(installation, order_id)


@router.post("/alerts/{order_id:path}/claim")
def claim(
    installation: TheInstallation, caller: Agent, order_id: InPath, acting: Acting | None = None
) -> AlertInFull:
    """Lease this alert. Repeating renews the lease."""
    return alerts.in_full(installation, queue.claim(installation, order_id, _seat(caller, acting)))


@router.post("/alerts/{order_id:path}/resolve")
def resolve(
    installation: TheInstallation, caller: Agent, order_id: InPath, resolution: Resolution
) -> AlertInFull:
    """Record a call's result. It needs no lease, unless another agent holds one."""
    call = resolution.model_dump(exclude={"agent"})
    return alerts.in_full(
        installation, results.resolve(installation, order_id, _seat(caller, resolution), **call)
    )


@router.post("/alerts/{order_id:path}/release")
def release(
    installation: TheInstallation, caller: Agent, order_id: InPath, acting: Noting | None = None
) -> AlertInFull:
    """Give the alert back to the queue."""
    note = acting.note if acting else None
    alert = queue.release(installation, order_id, _seat(caller, acting), note)
    return alerts.in_full(installation, alert)


@router.post("/alerts/{order_id:path}/undo")
def undo(
    installation: TheInstallation, caller: Agent, order_id: InPath, acting: Acting | None = None
) -> AlertInFull:
    """Take back this agent's last result, and lease the alert to them again."""
    return alerts.in_full(installation, results.undo(installation, order_id, _seat(caller, acting)))


@router.post("/orders/search", dependencies=[role(Role.AGENT)])
def search_orders(installation: TheInstallation, wanted: OrderSearch) -> FoundOrders:
    """Orders by id or by phone, alerted or not. It is a POST so that no address holds a number."""
    return finding.search(installation, wanted)


@router.post("/orders/{order_id:path}/notes")
def add_note(
    installation: TheInstallation, caller: Agent, order_id: InPath, sent: OrderNote
) -> StoredOrder:
    """Add a note to any order, or record that its customer has been reached."""
    if sent.reached:
        by_hand.record_reached(installation, order_id, _seat(caller, sent), sent.note)
    elif sent.note:
        by_hand.add_note(installation, order_id, _seat(caller, sent), sent.note)
    else:
        raise BadInput.at("note", "Field required, unless reached is true")
    return orders.look_up(installation, order_id)


@router.get("/labels", dependencies=[role(Role.AGENT)])
def list_labels(installation: TheInstallation) -> AllLabels:
    """What agents read in place of the names of fields and events."""
    return labels.listing(installation)


@router.patch("/labels", dependencies=[role()])
def change_labels(installation: TheInstallation, changes: LabelChanges) -> AllLabels:
    labels.change(installation, changes)
    return labels.listing(installation)
