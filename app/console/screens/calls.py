"""The agent's one screen: take a call, record its result, go on."""

from typing import Annotated

from fastapi import Form, Query, Response

from app.console.protection import AGENT, set_cookie
from app.console.routing import new_router
from app.console.visit import Agent, Visit
from app.domain.alerts import Result
from app.domain.text import Name, Text
from app.errors import Conflict
from app.services.calls import desk, queue

router = new_router()

OrderId = Annotated[Name, Form()]


@router.get("/calls")
def call_screen(visit: Agent) -> Response:
    if not visit.agent:
        return ask_name(visit)
    alert = desk.held_by(visit.installation, visit.agent)
    return visit.show("calls.html", alert=alert, waiting=desk.waiting(visit.installation))


@router.get("/calls/queue")
def waiting_calls(visit: Agent) -> Response:
    return visit.show("parts/queue.html", waiting=desk.waiting(visit.installation))


@router.get("/calls/news")
def news_of_call(visit: Agent, order_id: Annotated[Name, Query()]) -> Response:
    """An order may be delivered, or its lease run out, while the agent is on the line."""
    return visit.show("parts/call_news.html", alert=desk.alert_of(visit.installation, order_id))


@router.get("/calls/name")
def ask_name(visit: Agent) -> Response:
    return visit.show("name.html")


@router.post("/calls/name")
def give_name(visit: Agent, name: Annotated[Name, Form()]) -> Response:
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
            queue.claim(visit.installation, order_id, visit.agent)
    except Conflict:
        return _too_late(visit, order_id)
    return visit.go("calls")


@router.post("/calls/release")
def give_back(visit: Agent, order_id: OrderId) -> Response:
    try:
        queue.release(visit.installation, order_id, visit.agent or visit.key_name)
    except Conflict:
        return _too_late(visit, order_id)
    return visit.go("calls", done="released")


@router.post("/calls/result")
def record_result(
    visit: Agent,
    order_id: OrderId,
    result: Annotated[Result, Form()],
    attempt: Annotated[int, Form(ge=1)],
    note: Annotated[Text, Form()] = "",
    retry_at: Annotated[str, Form()] = "",
    go_on: Annotated[bool, Form()] = False,
) -> Response:
    agent, agreed = visit.agent or visit.key_name, retry_at if result == "no_answer" else None
    try:
        queue.resolve(
            visit.installation, order_id, agent, result, note=note, retry_at=agreed, attempt=attempt
        )
    except Conflict:
        return _too_late(visit, order_id, note)
    if go_on and visit.agent:
        _take_next(visit)
    return visit.go("calls", done=result)


def _take_next(visit: Visit) -> bool:
    """A second press, or a second tab, must not leave a customer held and never called."""
    installation, agent = visit.installation, visit.agent
    return bool(desk.held_by(installation, agent) or queue.claim_next(installation, agent))


def _too_late(visit: Visit, order_id: str, note: str = "") -> Response:
    alert = desk.alert_of(visit.installation, order_id)
    return visit.show("too_late.html", status=Conflict.status, alert=alert, note=note)
