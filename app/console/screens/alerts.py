"""Finding alerts and orders, and helping a customer who rings in."""

from typing import Annotated, Any, Literal

from fastapi import Form, Query, Response

from app.console.agents import Note, OrderId, receipt, seat_of, too_long
from app.console.days import Days
from app.console.routing import new_router
from app.console.screens.calls import too_late
from app.console.visit import Agent, Ops, Visit
from app.domain.alerts import Status
from app.domain.text import STORABLE, Name
from app.errors import BadInput, Conflict
from app.services.calls import alerts, by_hand, desk, finding
from app.services.calls.alerts import AlertQuery
from app.services.calls.finding import OrderSearch

router = new_router()


@router.post("/search")
def search(
    visit: Agent, q: Annotated[str, Form(pattern=STORABLE, max_length=200)] = ""
) -> Response:
    """So that no address holds a customer's number, the list's names an order that has it."""
    installation, words = visit.installation, q.strip()
    found = finding.search(installation, OrderSearch(query=words, limit=2)).items if words else []
    if not found:
        return visit.show("search.html", words=words, found=None)
    if len(found) == 1:
        return visit.go("order", id=found[0].order_id)
    is_named = bool(finding.by_id(installation, words))
    owner, place = finding.owner_of_number(installation, words, found) or (None, 0)
    named = found[0].order_id if is_named else None
    return visit.go("search", named=named, phone_of=owner, place=place)


@router.get("/search")
def found_orders(
    visit: Agent,
    named: Annotated[Name | None, Query()] = None,
    phone_of: Annotated[Name | None, Query()] = None,
    place: Annotated[int, Query(ge=0)] = 0,
    cursor: str = "",
    q: Annotated[str, Query(pattern=STORABLE, max_length=200)] = "",
) -> Response:
    """`q` is for a phone system that opens this page when a call comes in."""
    if q:
        return search(visit, q)
    installation = visit.installation
    phone = finding.number_of(installation, phone_of, place) if phone_of else None
    found = finding.by_id_and_phone(installation, named, phone, cursor)
    return visit.show("search.html", words=phone.written if phone else named or "", found=found)


@router.get("/order")
def order_page(visit: Agent, order_id: Annotated[Name, Query(alias="id")]) -> Response:
    was_saved = visit.request.query_params.get("done") == "saved_here"
    return _show_order(visit, order_id, receipt=receipt(visit, order_id if was_saved else None))


@router.post("/order")
def act_on_order(
    visit: Agent,
    order_id: OrderId,
    act: Annotated[Literal["note", "reached", "raise"], Form()],
    note: Note = "",
) -> Response:
    if too_long(note) or (act == "note" and not note):
        at_fault = "note" if note else "empty_note"
        typed = {"note": note}
        return _show_order(visit, order_id, status=BadInput.status, at_fault=at_fault, typed=typed)
    acts: dict[str, Any] = {
        "note": by_hand.add_note,
        "reached": by_hand.record_reached,
        "raise": by_hand.raise_alert,
    }
    try:
        acts[act](visit.installation, order_id, seat_of(visit), note)
    except Conflict:
        return too_late(visit, order_id, note)
    return visit.go("order", id=order_id, done="saved_here")


@router.get("/alerts")
def all_alerts(
    visit: Ops, days: Days, status: Status | Literal[""] = "", cursor: str = ""
) -> Response:
    start, end = days.ends
    query = AlertQuery(
        status=status or None, start=start, end=end, sort="-created_at", cursor=cursor
    )
    page = alerts.search(visit.installation, query)
    return visit.show("alerts.html", days=days, chosen=status, page=page)


def _show_order(visit: Visit, order_id: str, **context: Any) -> Response:
    case = desk.case_of(visit.installation, order_id, seat_of(visit))
    context = {"receipt": None, "at_fault": None, "typed": {}} | context
    return visit.show("order.html", case=case, **context)
