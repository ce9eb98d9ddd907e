"""Subscriptions, and the outbox through which their messages leave."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from app.domain.times import Instant
from app.domain.webhooks import Webhook
from app.store import bulk, state
from app.store.tables import outbox, webhooks


class Message(NamedTuple):
    message_id: str
    webhook_id: str
    created_at: Instant
    due_at: Instant
    attempts: int
    body: str


def listing(connection: Connection) -> list[Webhook]:
    rows = connection.execute(select(webhooks).order_by(webhooks.c.created_at)).mappings()
    return [Webhook(**{**row, "events": row["events"].split()}) for row in rows]


def add(connection: Connection, webhook: Webhook) -> None:
    connection.execute(insert(webhooks), asdict(webhook) | {"events": " ".join(webhook.events)})
    state.announce(connection)


def change(connection: Connection, webhook_id: str, **values: Any) -> None:
    connection.execute(update(webhooks).where(webhooks.c.id == webhook_id).values(values))


def switch_off(connection: Connection, webhook_id: str) -> None:
    change(connection, webhook_id, active=False)
    connection.execute(delete(outbox).where(outbox.c.webhook_id == webhook_id))
    state.announce(connection)


def remove(connection: Connection, webhook_id: str) -> bool:
    switch_off(connection, webhook_id)
    return connection.execute(delete(webhooks).where(webhooks.c.id == webhook_id)).rowcount > 0


def enqueue(connection: Connection, messages: Sequence[Message]) -> None:
    bulk.append(connection, outbox, Message._fields, messages)


def due(connection: Connection, webhook_id: str, now: Instant, limit: int) -> list[Message]:
    listening = select(webhooks.c.id).where(
        webhooks.c.id == webhook_id, webhooks.c.active, webhooks.c.paused_until <= now
    )
    if connection.scalar(listening) is None:
        return []
    query = select(outbox).where(outbox.c.webhook_id == webhook_id, outbox.c.due_at <= now)
    return list(
        map(Message._make, connection.execute(query.order_by(outbox.c.due_at).limit(limit)))
    )


def postpone(connection: Connection, message_ids: Sequence[str], **values: int) -> None:
    connection.execute(update(outbox).where(outbox.c.message_id.in_(message_ids)).values(values))


def discard(connection: Connection, message_ids: Sequence[str]) -> None:
    connection.execute(delete(outbox).where(outbox.c.message_id.in_(message_ids)))


def backlog(connection: Connection) -> dict[str, int]:
    query = select(outbox.c.webhook_id, func.count()).group_by(outbox.c.webhook_id)
    return {webhook_id: count for webhook_id, count in connection.execute(query)}  # noqa: C416


def give_up(connection: Connection, webhook_id: str, *, before: Instant) -> int:
    old = (outbox.c.webhook_id == webhook_id) & (outbox.c.created_at < before)
    return connection.execute(delete(outbox).where(old)).rowcount
