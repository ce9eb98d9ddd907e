"""Sending the outbox's messages. Each receiver has a thread, so a slow one delays no other."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Thread

from sqlalchemy import Connection

from app.domain import times
from app.domain.times import SECOND
from app.domain.webhooks import GIVE_UP_AFTER, Webhook, back_off
from app.errors import Unavailable
from app.services.shared.installation import LiveInstallation
from app.services.webhooks.sending import TIMEOUT_SECONDS, Attempt, Sender
from app.store import clock, webhooks
from app.store.webhooks import Message

log = logging.getLogger(__name__)

_MESSAGES_A_TURN = 100
_FAILURES_A_TURN = 10
_TURN = 2 * SECOND
# If the process dies in a turn, its messages are due again after this, for any replica to send.
_LEASE = 15 * SECOND
_IDLE_SECONDS = 0.2
# An unreachable receiver is tried at least every 32 s, so that it soon gets its backlog.
_MOST_DOUBLINGS = 6


class WebhookDispatcher:
    def __init__(self, live: LiveInstallation, stopping: Event) -> None:
        self._live = live
        self._stopping = stopping
        self._threads: dict[str, Thread] = {}

    def follow_webhooks(self) -> None:
        self._threads = {key: each for key, each in self._threads.items() if each.is_alive()}
        for webhook in self._live.latest.state.webhooks:
            if webhook.id not in self._threads:
                receiver = _ReceiverLoop(self._live, webhook, self._stopping)
                self._threads[webhook.id] = thread = Thread(target=receiver.run, daemon=True)
                thread.start()

    def finish(self) -> None:
        for thread in list(self._threads.values()):
            thread.join(TIMEOUT_SECONDS)


class _ReceiverLoop:
    def __init__(self, live: LiveInstallation, webhook: Webhook, stopping: Event) -> None:
        self._live = live
        self._webhook = webhook
        self._stopping = stopping

    def run(self) -> None:
        asyncio.run(self._run())

    async def _run(self) -> None:
        """No other thread uses this event loop, so database calls may block it."""
        async with Sender(self._webhook, self._live.latest.settings.webhook_proxy) as sender:
            while not self._stopping.is_set() and self._is_subscribed():
                leased = []
                with suppress(Unavailable):
                    if leased := self._lease():
                        self._record_until_stored(leased, await self._send(sender, leased))
                if not leased:
                    self._stopping.wait(_IDLE_SECONDS)

    def _is_subscribed(self) -> bool:
        return any(webhook.id == self._webhook.id for webhook in self._live.latest.state.webhooks)

    def _lease(self) -> list[Message]:
        with self._live.database.read() as connection:
            if not webhooks.due(connection, self._webhook.id, times.now(), limit=1):
                return []
        with self._live.database.write() as connection:
            now = times.now()
            due = webhooks.due(connection, self._webhook.id, now, _MESSAGES_A_TURN)
            webhooks.postpone(connection, _ids(due), due_at=now + _LEASE)
        return due

    async def _send(self, sender: Sender, leased: list[Message]) -> list[Attempt]:
        """In order. A message that is rejected holds up no other, unless many are."""
        attempts, rejected, turn_ends = [], 0, times.now() + _TURN
        for message in leased:
            attempts.append(attempt := await sender.post(message))
            rejected += attempt.result == "rejected"
            if attempt.result not in ("delivered", "rejected") or rejected == _FAILURES_A_TURN:
                break
            if times.now() > turn_ends or self._stopping.is_set():
                break
        return attempts

    def _record_until_stored(self, leased: list[Message], attempts: list[Attempt]) -> None:
        """Waits for the database, because messages that are not recorded would be sent again."""
        while True:
            with suppress(Unavailable):
                return self._record(leased, attempts)
            if self._stopping.wait(1):
                return None

    def _record(self, leased: list[Message], attempts: list[Attempt]) -> None:
        tried = list(zip(leased, attempts, strict=False))
        sent = [message for message, attempt in tried if not attempt.error]
        failed = [(message, attempt) for message, attempt in tried if attempt.error]
        deliveries = [attempt.as_delivery(message) for message, attempt in tried]
        with self._live.database.write() as connection:
            webhooks.discard(connection, _ids(sent))
            webhooks.postpone(connection, _ids(leased[len(tried) :]), due_at=leased[0].due_at)
            webhooks.note_deliveries(connection, self._webhook.id, deliveries)
            if failed:
                cause = failed[-1][1].error
                log.warning("webhook failed", extra={"webhook": self._webhook.id, "cause": cause})
                self._retry_later(connection, failed)
                self._give_up(connection, [message for message, _ in failed])

    def _retry_later(self, connection: Connection, failed: list[tuple[Message, Attempt]]) -> None:
        now = times.now()
        for message, attempt in failed:
            count = message.attempts + 1
            # If the receiver was unreachable, the message is not at fault and keeps its place.
            again = message.due_at if attempt.result == "unreachable" else now + back_off(count)
            webhooks.postpone(connection, [message.message_id], due_at=again, attempts=count)
        _, last = failed[-1]
        if last.result == "gone":
            webhooks.switch_off(connection, self._webhook.id)
        elif last.result != "rejected" or len(failed) == _FAILURES_A_TURN:
            pause = back_off(1 if last.result == "rejected" else min(count, _MOST_DOUBLINGS))
            until = max(now + pause, last.retry_at)
            webhooks.change(connection, self._webhook.id, paused_until=until)

    def _give_up(self, connection: Connection, failed: list[Message]) -> None:
        before = clock.settled(connection, times.now()) - GIVE_UP_AFTER
        too_old = [message for message in failed if message.created_at < before]
        webhooks.discard(connection, _ids(too_old))
        if count := len(too_old) + webhooks.give_up(connection, self._webhook.id, before=before):
            log.error(
                "webhook messages dropped", extra={"webhook": self._webhook.id, "count": count}
            )


def _ids(messages: Sequence[Message]) -> list[str]:
    return [message.message_id for message in messages]
