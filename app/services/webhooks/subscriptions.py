"""Subscribing to events, and seeing how their delivery goes."""

import asyncio
from base64 import b64encode
from contextlib import suppress
from secrets import token_bytes, token_hex
from typing import get_args

from pydantic import BaseModel, Field, HttpUrl
from sqlalchemy import Connection

from app.domain import times
from app.domain.times import Timestamp
from app.domain.webhooks import Delivery, Status, Topic, Webhook, status_of
from app.errors import BadInput, Conflict, NotFound
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.services.webhooks import destinations
from app.services.webhooks.sending import Sender
from app.store import webhooks
from app.store.engine.database import Database

MOST_WEBHOOKS = 50


class Subscription(BaseModel, extra="forbid"):
    url: HttpUrl
    events: list[Topic] = Field(default=list(get_args(Topic)), min_length=1)


class WebhookStatus(BaseModel):
    id: str
    url: str = Field(description="With its password hidden")
    status: Status
    events: list[Topic]
    created_at: Timestamp
    active: bool = Field(description="False once the receiver has answered 410")
    backlog: int
    last_error: str | None


class NewWebhook(WebhookStatus):
    secret: str = Field(description="Verifies Standard Webhooks signatures. Shown only now")


def subscribe(database: Database, subscription: Subscription) -> NewWebhook:
    url = str(subscription.url)
    # A name that does not resolve yet may later; it is checked again before every delivery.
    with BadInput.naming("url"), suppress(OSError):
        destinations.safe_addresses(url)
    webhook = Webhook(
        id=f"wh_{token_hex(8)}",
        url=url,
        events=list(dict.fromkeys(subscription.events)),
        secret=f"whsec_{b64encode(token_bytes(32)).decode()}",
        created_at=times.now(),
    )
    with database.write() as connection:
        others = webhooks.listing(connection)
        if same := [other for other in others if destinations.are_the_same(other.url, url)]:
            raise Conflict(
                f"Webhook {same[0].id} has that address already. Resume it if it has stopped, or "
                "delete it first to change it.",
                webhook_id=same[0].id,
            )
        if len(others) >= MOST_WEBHOOKS:
            raise Conflict(f"There may be at most {MOST_WEBHOOKS} webhooks. Delete one first.")
        webhooks.add(connection, webhook)
        return NewWebhook(**dict(_described(connection, webhook, backlog=0)), secret=webhook.secret)


def listing(database: Database) -> list[WebhookStatus]:
    with database.read() as connection:
        backlog = webhooks.backlog(connection)
        return [
            _described(connection, webhook, backlog.get(webhook.id, 0))
            for webhook in webhooks.listing(connection)
        ]


def unsubscribe(database: Database, webhook_id: str) -> None:
    with database.write() as connection:
        webhooks.remove(connection, _find(connection, webhook_id).id)


def resume(database: Database, webhook_id: str) -> WebhookStatus:
    """After a 410, or to end a pause that failures have caused. Repeating it changes nothing."""
    with database.write() as connection:
        webhooks.switch_on(connection, _find(connection, webhook_id).id)
    with database.read() as connection:
        backlog = webhooks.backlog(connection).get(webhook_id, 0)
        return _described(connection, _find(connection, webhook_id), backlog)


def deliveries(database: Database, webhook_id: str) -> list[Delivery]:
    """The latest attempts, newest first."""
    with database.read() as connection:
        return webhooks.latest_deliveries(connection, _find(connection, webhook_id).id)


def send_test(installation: Installation, webhook_id: str) -> Delivery:
    """One attempt, ahead of any backlog. It blocks until the receiver answers or times out."""
    with installation.database.read() as connection:
        webhook = _find(connection, webhook_id)
    [message] = outbox.compose([webhook.id], "webhook.test", {}, times.now())

    async def send() -> Delivery:
        async with Sender(webhook, installation.settings.webhook_proxy) as sender:
            return (await sender.post(message)).as_delivery(message)

    delivery = asyncio.run(send())
    with installation.database.write() as connection:
        webhooks.note_deliveries(connection, webhook.id, [delivery])
    return delivery


def _find(connection: Connection, webhook_id: str) -> Webhook:
    for webhook in webhooks.listing(connection):
        if webhook.id == webhook_id:
            return webhook
    raise NotFound(f"There is no webhook {webhook_id!r}. GET /webhooks lists them.")


def _described(connection: Connection, webhook: Webhook, backlog: int) -> WebhookStatus:
    latest = next(iter(webhooks.latest_deliveries(connection, webhook.id, limit=1)), None)
    status = status_of(webhook, latest, has_retries=webhooks.has_retries(connection, webhook.id))
    return WebhookStatus(
        id=webhook.id,
        url=destinations.without_secret(webhook.url),
        status=status,
        events=webhook.events,
        created_at=webhook.created_at,
        active=webhook.active,
        backlog=backlog,
        last_error=webhook.last_error if status in ("failing", "stopped") else None,
    )
