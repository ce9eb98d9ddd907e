"""The agent's one screen: take a call, record its result, go on."""

from typing import Annotated, Any

from fastapi import Form, Query, Response

from app.console.agents import Note, OrderId, receipt, seat_of, too_long
from app.console.protection import AGENT, set_cookie
from app.console.routing import new_router
from app.console.visit import Agent, Visit
from app.domain.calls import Result
from app.domain.text import Name
from app.errors import BadInput, Conflict
from app.services.calls import by_hand, desk, queue, results

router = new_router()


@router.get("/calls")
def call_screen(visit: Agent, last: Annotated[Name | None, Query()] = None) -> Response:
    if not visit.agent:
        return ask_name(visit)
    order_id = desk.held_by(visit.installation, seat_of(visit))
    return _show(visit, order_id, receipt=receipt(visit, last))


@router.get("/calls/queue")
def waiting_calls(visit: Agent) -> Response:
    return visit.show("parts/queue.html", waiting=desk.waiting(visit.installation))


@router.post("/calls/live")
def call_as_it_stands(visit: Agent, order_id: Annotated[Name, Query()]) -> Response:
    """An open screen asks for this every few seconds, which also keeps its hold."""
    queue.keep_hold(visit.installation, order_id, seat := seat_of(visit))
    return visit.show("parts/call.html", case=desk.case_of(visit.installation, order_id, seat))


@router.get("/calls/name")
def ask_name(visit: Agent) -> Response:
    return visit.show("name.html")


@router.post("/calls/name")
def give_name(visit: Agent, name: Annotated[Name, Form()]) -> Response:
    if visit.agent and name != visit.agent:
        queue.leave(visit.installation, seat_of(visit))
    response = visit.go("calls")
    set_cookie(visit.request, response, AGENT, name)
    return response


@router.post("/calls/next")
def take_next(visit: Agent) -> Response:
    return visit.go("calls", done=None if not visit.agent or _take_next(visit) else "nothing")


@router.post("/calls/take")
def take(visit: Agent, order_id: OrderId) -> Response:
    try:
        if visit.agent:
            queue.claim(visit.installation, order_id, seat_of(visit))
    except Conflict:
        return too_late(visit, order_id)
    return visit.go("calls")


@router.post("/calls/release")
def give_back(visit: Agent, order_id: OrderId, note: Note = "") -> Response:
    if too_long(note):
        return _refused(visit, order_id, "note", note=note)
    try:
        queue.release(visit.installation, order_id, seat_of(visit), note)
    except Conflict:
        return too_late(visit, order_id, note)
    return visit.go("calls", last=order_id)


@router.post("/calls/result")
def record_result(
    visit: Agent,
    order_id: OrderId,
    result: Annotated[Result, Form()],
    attempt: Annotated[int, Form(ge=1)],
    note: Note = "",
    retry_at: Annotated[str, Form()] = "",
    retry_day: Annotated[str, Form()] = "",
    raised_by: Annotated[int | None, Form()] = None,
    go_on: Annotated[bool, Form()] = False,
) -> Response:
    typed = {"note": note, "retry_at": retry_at, "retry_day": retry_day}
    if too_long(note) or (retry_day and not retry_at):
        return _refused(visit, order_id, "note" if too_long(note) else "retry_at", **typed)
    try:
        results.resolve(
            visit.installation,
            order_id,
            seat_of(visit),
            result,
            note=note,
            retry_at=f"{retry_day}T{retry_at}" if retry_day else retry_at,
            attempt=attempt,
            with_related=True,
            raised_by=raised_by,
        )
    except Conflict:
        return too_late(visit, order_id, note)
    except BadInput:
        return _refused(visit, order_id, "retry_at", **typed)
    if go_on and visit.agent:
        _take_next(visit)
    return visit.go("calls", last=order_id)


@router.post("/calls/undo")
def undo(visit: Agent, order_id: OrderId) -> Response:
    try:
        alert = results.undo(visit.installation, order_id, seat_of(visit))
    except Conflict:
        return too_late(visit, order_id)
    if alert.held_until:
        return visit.go("calls", last=order_id)
    return visit.go("order", id=order_id, done="saved_here")


def too_late(visit: Visit, order_id: str, note: str = "") -> Response:
    """What the agent asked for cannot be done, but what they wrote is kept with the order."""
    if note:
        by_hand.add_note(visit.installation, order_id, seat_of(visit), note)
    case = desk.case_of(visit.installation, order_id, seat_of(visit))
    return visit.show("too_late.html", status=Conflict.status, case=case, note=note)


def _take_next(visit: Visit) -> bool:
    """A second press, or a second tab, must not leave a customer held and never called."""
    installation, seat = visit.installation, seat_of(visit)
    return bool(desk.held_by(installation, seat) or queue.claim_next(installation, seat))


def _refused(visit: Visit, order_id: str, at_fault: str, **typed: str) -> Response:
    return _show(visit, order_id, status=BadInput.status, at_fault=at_fault, typed=typed)


def _show(visit: Visit, order_id: str | None, **context: Any) -> Response:
    case = desk.case_of(visit.installation, order_id, seat_of(visit)) if order_id else None
    context = {"receipt": None, "at_fault": None, "typed": {}} | context
    return visit.show("calls.html", case=case, waiting=desk.waiting(visit.installation), **context)
