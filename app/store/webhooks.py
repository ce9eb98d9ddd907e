"""Subscriptions, and the outbox through which their messages leave."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from app.domain.times import Instant
from app.domain.webhooks import Webhook
from app.store import state
from app.store.engine import bulk
from app.store.tables.webhooks import outbox, webhooks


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
    # An id begins with its message's time, which keeps the order of those postponed together.
    in_order = query.order_by(outbox.c.due_at, outbox.c.message_id).limit(limit)
    return list(map(Message._make, connection.execute(in_order)))


def postpone(connection: Connection, message_ids: Sequence[str], **values: int) -> None:
    connection.execute(update(outbox).where(outbox.c.message_id.in_(message_ids)).values(values))


def discard(connection: Connection, message_ids: Sequence[str]) -> None:
    connection.execute(delete(outbox).where(outbox.c.message_id.in_(message_ids)))


def backlog(connection: Connection) -> dict[str, int]:
    # A process that has not yet heard of a webhook's end may have queued it one more message.
    listened_to = outbox.c.webhook_id.in_(select(webhooks.c.id).where(webhooks.c.active))
    query = select(outbox.c.webhook_id, func.count()).where(listened_to)
    query = query.group_by(outbox.c.webhook_id)
    return {webhook_id: count for webhook_id, count in connection.execute(query)}  # noqa: C416


def give_up(connection: Connection, webhook_id: str, *, before: Instant) -> int:
    """Those that have been due since then. By the index: checkout waits while this runs."""
    overdue = (outbox.c.webhook_id == webhook_id) & (outbox.c.due_at < before)
    return connection.execute(delete(outbox).where(overdue, outbox.c.created_at < before)).rowcount
