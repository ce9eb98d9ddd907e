"""Queuing webhook messages in the transaction of the change that they announce."""

from collections.abc import Sequence
from secrets import token_hex
from typing import Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection

from app.domain import times
from app.domain.alerts import Alert
from app.domain.times import Instant
from app.domain.webhooks import Topic, Webhook
from app.store import webhooks
from app.store.webhooks import Message

_ALERT = TypeAdapter(Alert)


def publish(
    connection: Connection,
    subscribed: Sequence[Webhook],
    topic: Topic,
    subjects: Sequence[Any],
    now: Instant,
) -> None:
    """An `Alert` holds no contact details or notes, so neither can a message."""
    listeners = [hook.id for hook in subscribed if topic in hook.events]
    messages = []
    for subject in subjects if listeners else ():
        data = _ALERT.dump_python(subject, mode="json") if isinstance(subject, Alert) else subject
        messages += compose(listeners, topic, data, now)
    webhooks.enqueue(connection, messages)


def compose(webhook_ids: Sequence[str], topic: str, data: Any, now: Instant) -> list[Message]:
    body = orjson.dumps({"type": topic, "timestamp": times.to_text(now), "data": data}).decode()
    return [Message(f"msg_{now:x}{token_hex(8)}", each, now, now, 0, body) for each in webhook_ids]
