"""Speaking to a running latecall as an order system does."""

import time
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any

import httpx

from app.domain import times
from app.domain.times import Instant
from app.errors import BadInput, Unavailable
from app.services.shared.order_schema import MOST_IN_BATCH

_TRIES = 5


class OrderSystem:
    def __init__(self, url: str, key: str) -> None:
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {key}"},
                timeout=120,
                # A proxy cannot reach this machine's loopback. With a transport of its own, the
                # client ignores HTTP_PROXY.
                transport=httpx.HTTPTransport() if _is_loopback(httpx.URL(url).host) else None,
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise BadInput(f"The address or the key cannot be used: {error}") from None

    def close(self) -> None:
        self._http.close()

    def order_schema(self) -> dict[str, Any]:
        """The active model's fields, as the service describes them."""
        schemas = self._send("GET", "/openapi.json")["components"]["schemas"]
        return dict(schemas["Order"])

    def predict(self, orders: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        results = []
        for start in range(0, len(orders), MOST_IN_BATCH):
            batch = {"orders": orders[start : start + MOST_IN_BATCH]}
            results += self._send("POST", "/predict/batch", batch)["results"]
        return results

    def post_outcomes(
        self, outcomes: Sequence[dict[str, Any]], complete_through: Instant | None
    ) -> None:
        body = {
            "outcomes": outcomes,
            "complete_through": complete_through and times.to_text(complete_through),
        }
        self._send("POST", "/outcomes", body)

    def post_events(
        self, events: Sequence[dict[str, Any]], complete_through: Instant | None
    ) -> None:
        body = {
            "events": events,
            "complete_through": complete_through and times.to_text(complete_through),
        }
        self._send("POST", "/events", body)

    def _send(self, method: str, path: str, body: Any = None) -> Any:
        """Every call is safe to repeat, so one that fails for now is tried again."""
        for tried in range(_TRIES):
            time.sleep(tried * 0.5)
            try:
                answer = self._http.request(method, path, json=body)
            except httpx.HTTPError as error:
                trouble = str(error)
                continue
            if answer.is_success:
                return answer.json()
            is_ours = answer.headers.get("content-type") == "application/problem+json"
            trouble = answer.json()["detail"] if is_ours else f"status {answer.status_code}"
            if answer.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                raise BadInput(f"{method} {path} was refused: {trouble}")
        raise Unavailable(f"{self._http.base_url} does not take {method} {path}: {trouble}")


def _is_loopback(host: str) -> bool:
    try:
        # `serve --host 0.0.0.0` prints that address, and connections to it go to loopback.
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
