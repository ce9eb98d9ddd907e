"""One attempt to hand a signed message to a receiver."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import Literal, Self

import httpx
import orjson
import standardwebhooks
from pydantic import HttpUrl

from app.domain import times
from app.domain.times import Instant
from app.domain.webhooks import Delivery, Webhook
from app.services.webhooks.destinations import safe_addresses
from app.store.webhooks import Message

TIMEOUT_SECONDS = 5
"""For the whole attempt, because a limit on each read would let a slow answer go on for ever."""
_CONNECT_SECONDS = 2
_LONGEST_ANSWER = 64 * 1024
_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


@dataclass(frozen=True)
class Attempt:
    result: Literal["delivered", "rejected", "busy", "unreachable", "gone"]
    """Only `rejected` blames the message. The other failures are about the receiver."""
    error: str | None = None
    status_code: int | None = None
    retry_at: Instant = 0
    at: Instant = field(default_factory=times.now)

    def as_delivery(self, message: Message) -> Delivery:
        topic = orjson.loads(message.body)["type"]
        return Delivery(message.message_id, topic, self.at, self.status_code, self.error)


class Sender:
    def __init__(self, webhook: Webhook, proxy: HttpUrl | None) -> None:
        self._url = httpx.URL(webhook.url)
        self._signer = standardwebhooks.Webhook(webhook.secret)
        self._direct = _client(proxy=None)
        self._proxied = _client(str(proxy)) if proxy else None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for client in filter(None, (self._direct, self._proxied)):
            await client.aclose()

    async def post(self, message: Message) -> Attempt:
        try:
            *others, last = self._routes()
        except (OSError, ValueError) as error:
            return Attempt("unreachable", str(error))
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                for route in others:
                    with suppress(*_NOT_CONNECTED):
                        return await self._post_by(*route, message)
                return await self._post_by(*last, message)
        except TimeoutError:
            return Attempt("busy", f"no answer within {TIMEOUT_SECONDS} s")
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, httpx.ProxyError):
                cause = f"the proxy answered {cause}"
            return Attempt("unreachable" if isinstance(error, _NOT_CONNECTED) else "busy", cause)

    def _routes(self) -> list[tuple[httpx.AsyncClient, httpx.URL]]:
        """The ways to the receiver, once its addresses have been checked."""
        try:
            addresses = safe_addresses(str(self._url))
        except OSError:
            if not self._proxied:
                raise
            # On a network that needs a proxy, often only the proxy can resolve outside names.
            return [(self._proxied, self._url)]
        if self._proxied and not all(ip_address(each).is_loopback for each in addresses):
            # A proxy's own rules go by name, so it gets the name.
            return [(self._proxied, self._url)]
        # We connect to the addresses that were checked, so that the name cannot change meanwhile.
        return [(self._direct, self._url.copy_with(host=each)) for each in addresses]

    async def _post_by(
        self, client: httpx.AsyncClient, url: httpx.URL, message: Message
    ) -> Attempt:
        now = times.to_datetime(times.now())
        tls_name = {"sni_hostname": self._url.raw_host.decode()} if client is self._direct else {}
        async with client.stream(
            "POST",
            url,
            headers={
                "host": self._url.netloc.decode(),
                "content-type": "application/json",
                "webhook-id": message.message_id,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": self._signer.sign(message.message_id, now, message.body),
            },
            content=message.body,
            extensions=tls_name,
        ) as answer:
            # Reading a short body lets the connection be used again; a long one is not worth it.
            async for _ in answer.aiter_raw():
                if answer.num_bytes_downloaded > _LONGEST_ANSWER:
                    break
        return _judge(answer)


def _client(proxy: str | None) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        # With a transport of its own, a client ignores HTTP_PROXY.
        transport=httpx.AsyncHTTPTransport(proxy=proxy),
        timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
        follow_redirects=False,
    )


def _judge(answer: httpx.Response) -> Attempt:
    status = answer.status_code
    if answer.is_success:
        return Attempt("delivered", None, status)
    if status == httpx.codes.GONE:
        return Attempt("gone", f"status {status}", status)
    if retry_at := _retry_after(answer.headers.get("retry-after", "")):
        return Attempt("busy", f"status {status}", status, retry_at)
    return Attempt("rejected", f"status {status}", status)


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
