"""Finding alerts and orders."""

from typing import Annotated, Literal

from fastapi import Query, Response

from app.console.days import Days
from app.console.routing import new_router
from app.console.visit import Agent, Ops
from app.domain.alerts import Status
from app.domain.text import STORABLE, Name
from app.services.calls import alerts, desk, orders
from app.services.calls.alerts import AlertQuery

router = new_router()


@router.get("/search")
def search(
    visit: Agent, q: Annotated[str, Query(pattern=STORABLE, max_length=200)] = ""
) -> Response:
    words = q.strip()
    order = desk.order_named(visit.installation, words) if words else None
    by_phone = desk.alerts_of_phone(visit.installation, words) if words else []
    found = {each.order_id for each in (order, *by_phone) if each}
    if len(found) == 1:
        return visit.go("order", id=found.pop())
    return visit.show("search.html", words=words, order=order, alerts=by_phone)


@router.get("/order")
def order_page(visit: Agent, order_id: Annotated[Name, Query(alias="id")]) -> Response:
    order = orders.look_up(visit.installation, order_id)
    return visit.show("order.html", order=order, alert=desk.alert_of(visit.installation, order_id))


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
