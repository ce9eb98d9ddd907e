"""One attempt to hand a signed message to a receiver."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal, Self

import httpx
import standardwebhooks

from app.domain import times
from app.domain.times import Instant
from app.domain.webhooks import Webhook
from app.services.webhooks.subscriptions import safe_addresses
from app.store.webhooks import Message

TIMEOUT_SECONDS = 5
"""For the whole attempt: a limit on each read would let a receiver dribble for ever."""
_CONNECT_SECONDS = 2
_LONGEST_ANSWER = 64 * 1024
_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout)


@dataclass(frozen=True)
class Failure:
    kind: Literal["rejected", "busy", "unreachable", "gone"]
    """Only `rejected` is about the message. The others are about the receiver."""
    cause: str
    retry_at: Instant = 0


class Sender:
    def __init__(self, webhook: Webhook) -> None:
        self._url = httpx.URL(webhook.url)
        self._signer = standardwebhooks.Webhook(webhook.secret)
        self._http = httpx.AsyncClient(
            # With a transport of its own it takes no proxy, which could pick another address.
            transport=httpx.AsyncHTTPTransport(),
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            follow_redirects=False,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def post(self, message: Message) -> Failure | None:
        try:
            # To the very addresses that were checked, so that a name cannot change in between.
            *others, last = safe_addresses(str(self._url))
        except (OSError, ValueError) as error:
            return Failure("unreachable", str(error))
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                for address in others:
                    with suppress(*_NOT_CONNECTED):
                        return await self._post_to(address, message)
                return await self._post_to(last, message)
        except TimeoutError:
            return Failure("busy", f"no answer within {TIMEOUT_SECONDS} s")
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = str(error) or type(error).__name__
            return Failure("unreachable" if isinstance(error, _NOT_CONNECTED) else "busy", cause)

    async def _post_to(self, address: str, message: Message) -> Failure | None:
        now = times.to_datetime(times.now())
        async with self._http.stream(
            "POST",
            self._url.copy_with(host=address),
            headers={
                "host": self._url.netloc.decode(),
                "content-type": "application/json",
                "webhook-id": message.message_id,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": self._signer.sign(message.message_id, now, message.body),
            },
            content=message.body,
            extensions={"sni_hostname": self._url.raw_host.decode()},
        ) as answer:
            # Reading a short body lets the connection be used again; a long one is not worth it.
            async for _ in answer.aiter_raw():
                if answer.num_bytes_downloaded > _LONGEST_ANSWER:
                    break
        return None if answer.is_success else _failure(answer)


def _failure(answer: httpx.Response) -> Failure:
    cause = f"status {answer.status_code}"
    if answer.status_code == httpx.codes.GONE:
        return Failure("gone", cause)
    if retry_at := _retry_after(answer.headers.get("retry-after", "")):
        return Failure("busy", cause, retry_at)
    return Failure("rejected", cause)


def _retry_after(header: str) -> Instant | None:
    now = times.now()
    try:
        if header.isdigit():
            asked = now + int(header) * times.SECOND
        else:
            asked = times.to_instant(parsedate_to_datetime(header), "UTC")
    except (ValueError, OverflowError):
        return None
    return min(asked, now + times.DAY)
