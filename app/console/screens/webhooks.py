"""Telling other systems of alerts."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Form, Response

from app.console.routing import fields_at_fault, new_router
from app.console.visit import Ops, Visit
from app.domain.text import Name
from app.errors import BadInput
from app.services.shared.bodies import validated
from app.services.webhooks import subscriptions
from app.services.webhooks.subscriptions import Subscription

router = new_router()


@router.get("/webhooks")
def webhooks_page(visit: Ops) -> Response:
    return _show(visit)


@router.post("/webhooks")
def subscribe(
    visit: Ops,
    url: Annotated[str, Form()] = "",
    events: Annotated[list[str] | None, Form()] = None,
) -> Response:
    try:
        subscription = validated(Subscription, {"url": url, "events": events or []})
        return _show(
            visit, secret=subscriptions.subscribe(visit.installation.database, subscription).secret
        )
    except BadInput as error:
        return _show(visit, url=url, at_fault=fields_at_fault(error))


@router.post("/webhooks/delete")
def unsubscribe(visit: Ops, webhook: Annotated[Name, Form()]) -> Response:
    subscriptions.unsubscribe(visit.installation.database, webhook)
    return visit.go("webhooks", done="unsubscribed")


def _show(
    visit: Visit, *, secret: str = "", url: str = "", at_fault: Sequence[str] = ()
) -> Response:
    return visit.show(
        "webhooks.html",
        status=BadInput.status if at_fault else 200,
        webhooks=subscriptions.listing(visit.installation.database),
        secret=secret,
        url=url,
        at_fault=at_fault,
    )
