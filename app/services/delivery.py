"""Sending the outbox. Each receiver has a thread of its own, so a dead one delays no other."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from itertools import islice
from threading import Event, Thread

import httpx
import standardwebhooks

from app.domain import times
from app.domain.times import SECOND, Instant
from app.domain.webhooks import GIVE_UP_AFTER, Webhook, back_off
from app.errors import Unavailable
from app.services.installation import Installation
from app.services.webhooks import safe_addresses
from app.store import webhooks
from app.store.webhooks import Message

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_MESSAGES_A_TURN = 100
_TURN = 2 * SECOND
# If the process dies in a turn, its messages are due again after this, for any replica to send.
_LEASE = 15 * SECOND
_IDLE_SECONDS = 0.2


@dataclass(frozen=True)
class _Failure:
    cause: str
    gone: bool = False
    unreachable: bool = False
    retry_at: Instant | None = None


class Couriers:
    def __init__(self, site: Installation, stopping: Event) -> None:
        self._site = site
        self._stopping = stopping
        self._threads: dict[str, Thread] = {}

    def follow_webhooks(self) -> None:
        self._threads = {key: each for key, each in self._threads.items() if each.is_alive()}
        for webhook in self._site.current.webhooks:
            if webhook.id not in self._threads:
                courier = _Courier(self._site, webhook, self._stopping)
                self._threads[webhook.id] = thread = Thread(target=courier.run, daemon=True)
                thread.start()

    def finish(self) -> None:
        for thread in self._threads.values():
            thread.join(_TIMEOUT_SECONDS)


class _Courier:
    def __init__(self, site: Installation, webhook: Webhook, stopping: Event) -> None:
        self._site = site
        self._webhook = webhook
        self._stopping = stopping
        self._signer = standardwebhooks.Webhook(webhook.secret)

    def run(self) -> None:
        with httpx.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False) as http:
            while not self._stopping.is_set() and self._is_subscribed():
                leased = []
                with suppress(Unavailable):
                    if leased := self._lease():
                        self._deliver(http, leased)
                if not leased:
                    self._stopping.wait(_IDLE_SECONDS)

    def _is_subscribed(self) -> bool:
        return any(webhook.id == self._webhook.id for webhook in self._site.current.webhooks)

    def _lease(self) -> list[Message]:
        with self._site.database.read() as connection:
            if not webhooks.due(connection, self._webhook.id, times.now(), limit=1):
                return []
        with self._site.database.write() as connection:
            now = times.now()
            due = webhooks.due(connection, self._webhook.id, now, _MESSAGES_A_TURN)
            webhooks.postpone(connection, _ids(due), due_at=now + _LEASE)
        return due

    def _deliver(self, http: httpx.Client, leased: list[Message]) -> None:
        """In order, until one fails or the turn is over."""
        sent, failure, turn_ends = 0, None, times.now() + _TURN
        while sent < len(leased) and times.now() < turn_ends and not self._stopping.is_set():
            if failure := self._post(http, leased[sent]):
                break
            sent += 1
        webhook_id, now = self._webhook.id, times.now()
        with self._site.database.write() as connection:
            webhooks.discard(connection, _ids(leased[:sent]))
            webhooks.postpone(connection, _ids(leased[sent:]), due_at=leased[0].due_at)
            webhooks.change(connection, webhook_id, last_error=failure and failure.cause)
            if not failure:
                return
            log.warning("webhook failed", extra={"webhook": webhook_id, "cause": failure.cause})
            message = leased[sent]
            attempts = message.attempts + 1
            again = max(now + back_off(attempts), failure.retry_at or 0)
            webhooks.postpone(connection, [message.message_id], due_at=again, attempts=attempts)
            if failure.gone:
                webhooks.switch_off(connection, webhook_id)
            elif failure.retry_at or failure.unreachable:
                pause = failure.retry_at or now + back_off(min(attempts, 6))
                webhooks.change(connection, webhook_id, paused_until=pause)
            if given_up := webhooks.give_up(connection, webhook_id, before=now - GIVE_UP_AFTER):
                log.error(
                    "webhook messages dropped", extra={"webhook": webhook_id, "count": given_up}
                )

    def _post(self, http: httpx.Client, message: Message) -> _Failure | None:
        url, now = httpx.URL(self._webhook.url), times.to_datetime(times.now())
        headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "webhook-id": message.message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.message_id, now, message.body),
        }
        try:
            # To the very addresses that were checked, so that a name cannot change in between.
            *others, last = safe_addresses(self._webhook.url)
            for address in others:
                with suppress(httpx.ConnectError):
                    return self._post_to(http, url, address, headers, message.body)
            return self._post_to(http, url, last, headers, message.body)
        except (httpx.HTTPError, OSError, ValueError) as error:
            return _Failure(str(error) or type(error).__name__, unreachable=True)

    def _post_to(
        self, http: httpx.Client, url: httpx.URL, address: str, headers: dict[str, str], body: str
    ) -> _Failure | None:
        with http.stream(
            "POST",
            url.copy_with(host=address),
            headers=headers,
            content=body,
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as answer:
            # Reading a short body lets the connection be used again; a long one is not worth it.
            for _ in islice(answer.iter_raw(), 2):
                pass
        if answer.is_success:
            return None
        return _Failure(
            f"status {answer.status_code}",
            gone=answer.status_code == httpx.codes.GONE,
            retry_at=_retry_after(answer.headers.get("retry-after", "")),
        )


def _retry_after(header: str) -> Instant | None:
    now = times.now()
    try:
        if header.isdigit():
            asked = now + int(header) * SECOND
        else:
            asked = times.to_instant(parsedate_to_datetime(header), "UTC")
    except ValueError:
        return None
    return min(asked, now + times.DAY)


def _ids(messages: Sequence[Message]) -> list[str]:
    return [message.message_id for message in messages]
