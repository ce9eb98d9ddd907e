"""Telling other systems of alerts, and seeing whether the messages arrive."""

from collections.abc import Collection, Sequence
from typing import Annotated, get_args

from fastapi import Form, Response

from app.console.language import N_
from app.console.routing import fields_at_fault, new_router
from app.console.visit import Ops, Visit
from app.console.words.settings import RULES
from app.domain.text import Name
from app.domain.webhooks import Topic
from app.errors import BadInput, Conflict
from app.services.shared.bodies import validated
from app.services.webhooks import subscriptions
from app.services.webhooks.subscriptions import Subscription

router = new_router()

_DELIVERIES_SHOWN = 10
_TWICE = N_("A webhook has that address already. Resume it if it has stopped, or delete it first.")


@router.get("/webhooks")
def webhooks_page(visit: Ops) -> Response:
    return _show(visit)


@router.post("/webhooks")
def subscribe(
    visit: Ops,
    url: Annotated[str, Form()] = "",
    events: Annotated[list[str] | None, Form()] = None,
) -> Response:
    chosen = events or []
    try:
        subscription = validated(Subscription, {"url": url, "events": chosen})
        webhook = subscriptions.subscribe(visit.installation.database, subscription)
    except BadInput as error:
        status, problems = error.status, [RULES[name] for name in fields_at_fault(error)]
    except Conflict as error:
        status, problems = error.status, [_TWICE if "webhook_id" in error.extras else error.detail]
    else:
        return _show(visit, secret=webhook.secret)
    return _show(visit, status=status, problems=problems, url=url, events=chosen)


@router.post("/webhooks/test")
def send_test(visit: Ops, webhook: Annotated[Name, Form()]) -> Response:
    has_failed = subscriptions.send_test(visit.installation, webhook).error
    return visit.go("webhooks", tested=webhook, done=not has_failed and "tested")


@router.post("/webhooks/resume")
def resume(visit: Ops, webhook: Annotated[Name, Form()]) -> Response:
    subscriptions.resume(visit.installation.database, webhook)
    return visit.go("webhooks", done="resumed")


@router.post("/webhooks/delete")
def unsubscribe(visit: Ops, webhook: Annotated[Name, Form()]) -> Response:
    subscriptions.unsubscribe(visit.installation.database, webhook)
    return visit.go("webhooks", done="unsubscribed")


def _show(
    visit: Visit,
    *,
    status: int = 200,
    secret: str = "",
    problems: Sequence[str] = (),
    url: str = "",
    events: Collection[str] = get_args(Topic),
) -> Response:
    database = visit.installation.database
    return visit.show(
        "webhooks.html",
        status=status,
        webhooks=[
            (webhook, subscriptions.deliveries(database, webhook.id)[:_DELIVERIES_SHOWN])
            for webhook in subscriptions.listing(database)
        ],
        secret=secret,
        problems=problems,
        url=url,
        events=events,
    )
