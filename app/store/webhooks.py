"""Subscriptions, and the outbox through which their messages leave."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, fields
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from app.domain.times import Instant
from app.domain.webhooks import Delivery, Webhook
from app.store import state
from app.store.engine import bulk
from app.store.tables.webhooks import deliveries, outbox, webhooks

DELIVERIES_KEPT = 50
_DELIVERY = [field.name for field in fields(Delivery)]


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


def switch_on(connection: Connection, webhook_id: str) -> None:
    change(connection, webhook_id, active=True, paused_until=0)
    state.announce(connection)


def remove(connection: Connection, webhook_id: str) -> None:
    switch_off(connection, webhook_id)
    connection.execute(delete(deliveries).where(deliveries.c.webhook_id == webhook_id))
    connection.execute(delete(webhooks).where(webhooks.c.id == webhook_id))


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


def has_retries(connection: Connection, webhook_id: str) -> bool:
    failed = select(outbox).where(outbox.c.webhook_id == webhook_id, outbox.c.attempts > 0)
    return bool(connection.scalar(select(failed.exists())))


def note_deliveries(connection: Connection, webhook_id: str, made: Sequence[Delivery]) -> None:
    """`made` is oldest first. Nothing is kept for a webhook that was deleted meanwhile."""
    if connection.scalar(select(webhooks.c.id).where(webhooks.c.id == webhook_id)) is None:
        return
    rows = [(webhook_id, *astuple(each)) for each in made[-DELIVERIES_KEPT:]]
    bulk.append(connection, deliveries, ["webhook_id", *_DELIVERY], rows)
    its_own = deliveries.c.webhook_id == webhook_id
    kept = select(deliveries.c.id).where(its_own).order_by(deliveries.c.id.desc())
    older = deliveries.c.id.not_in(kept.limit(DELIVERIES_KEPT))
    connection.execute(delete(deliveries).where(its_own, older))
    if errors := [each.error for each in made if each.error]:
        change(connection, webhook_id, last_error=errors[-1])


def latest_deliveries(
    connection: Connection, webhook_id: str, limit: int = DELIVERIES_KEPT
) -> list[Delivery]:
    """Newest first."""
    query = select(*deliveries.c[*_DELIVERY]).where(deliveries.c.webhook_id == webhook_id)
    rows = connection.execute(query.order_by(deliveries.c.id.desc()).limit(limit))
    return [Delivery(*row) for row in rows]
