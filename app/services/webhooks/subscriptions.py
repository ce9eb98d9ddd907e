"""Subscribing to events."""

import socket
from base64 import b64encode
from contextlib import suppress
from secrets import token_bytes, token_hex
from typing import get_args

import httpx
from pydantic import BaseModel, Field, HttpUrl

from app.domain import times
from app.domain.times import Timestamp
from app.domain.webhooks import Topic, Webhook, is_forbidden
from app.errors import BadInput, Conflict, NotFound
from app.store import webhooks
from app.store.engine.database import Database

MOST_WEBHOOKS = 50


class Subscription(BaseModel, extra="forbid"):
    url: HttpUrl
    events: list[Topic] = Field(default=list(get_args(Topic)), min_length=1)


class WebhookStatus(BaseModel):
    id: str
    url: str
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
        safe_addresses(url)
    webhook = Webhook(
        id=f"wh_{token_hex(8)}",
        url=url,
        events=list(dict.fromkeys(subscription.events)),
        secret=f"whsec_{b64encode(token_bytes(32)).decode()}",
        created_at=times.now(),
    )
    with database.write() as connection:
        if len(webhooks.listing(connection)) >= MOST_WEBHOOKS:
            raise Conflict(f"There may be at most {MOST_WEBHOOKS} webhooks. Delete one first.")
        webhooks.add(connection, webhook)
    return NewWebhook(**vars(webhook), backlog=0)


def listing(database: Database) -> list[WebhookStatus]:
    with database.read() as connection:
        backlog = webhooks.backlog(connection)
        return [
            WebhookStatus(**vars(webhook), backlog=backlog.get(webhook.id, 0))
            for webhook in webhooks.listing(connection)
        ]


def unsubscribe(database: Database, webhook_id: str) -> None:
    with database.write() as connection:
        if not webhooks.remove(connection, webhook_id):
            raise NotFound(f"There is no webhook {webhook_id!r}. GET /webhooks lists them.")


def safe_addresses(url: str) -> list[str]:
    """What the URL's host resolves to. It makes no connection."""
    try:
        host = httpx.URL(url).raw_host.decode()
    except httpx.InvalidURL as error:
        raise ValueError(str(error)) from None
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(info[4][0]) for info in found))
    if forbidden := next(filter(is_forbidden, addresses), None):
        raise ValueError(f"{forbidden} is a link-local or reserved address, which is not allowed")
    return addresses
