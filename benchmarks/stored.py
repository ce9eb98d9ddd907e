"""Time every endpoint of an installation that holds a year of orders, one caller at a time."""

import argparse
import io
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import httpx
import numpy as np
import polars as pl

from app.client.replay import outcomes_of
from app.demo import simulation
from app.domain import times
from benchmarks import listings, stored_orders
from benchmarks.figures import expect, fetch, publish, timed
from benchmarks.listings import days_ago
from benchmarks.standings import table

QUICK_CALLS = 200
SLOW_CALLS = 3
SMALL, LARGE = 100, 100_000

Row = list[object]


class Caller:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._request = client.build_request
        # The export tells which orders there are, and starts the worker process.
        self._recent = self._exported(days_ago(30))
        self._old = self._exported(days_ago(190), days_ago(180))

    def rows(self) -> Iterator[Row]:
        yield from self._look_ups()
        yield from self._searches()
        yield from self._queue()
        yield from self._orders()
        yield from self._reports()
        yield from self._outcomes()
        yield from self._evaluations()

    def _look_ups(self) -> Iterator[Row]:
        alerted = _some(self._old.filter("alert"), QUICK_CALLS)["order_id"]
        for path in ("/alerts", "/orders"):
            yield self._row(
                f"GET {path}/{{id}}",
                (self._request("GET", f"{path}/{order_id}") for order_id in alerted),
                lambda answer: answer.url.path.endswith(answer.json()["order_id"]),
            )
        for path in ("/health/ready", "/metrics", "/policy", "/models", "/webhooks"):
            yield self._row(f"GET {path}", [self._request("GET", path)] * QUICK_CALLS)

    def _searches(self) -> Iterator[Row]:
        ids = _some(self._recent.tail(self._recent.height // 2), QUICK_CALLS)["order_id"]
        phones = [fetch(self._client, f"/orders/{one}")["contact"] for one in ids]
        by_phone = [
            (one, contact["phone"].replace("+84", "0"))
            for one, contact in zip(ids, phones, strict=True)
            if contact
        ]
        for name, wanted in (("phone", by_phone), ("id", [(one, f"#{one}") for one in ids])):
            owners = iter(one for one, _ in wanted)
            yield self._row(
                f"POST /orders/search, by {name}",
                (self._request("POST", "/orders/search", json={"query": q}) for _, q in wanted),
                lambda answer, owners=owners: next(owners) in answer.text,
            )

    def _queue(self) -> Iterator[Row]:
        held: list[str] = []

        def holds_another(answer: httpx.Response) -> bool:
            expect(answer.content, "Earlier runs have emptied the queue. Fill a new installation.")
            held.append(answer.json()["order_id"])
            return answer.json()["status"] == "claimed" and len(set(held)) == len(held)

        def each(action: str, status: str, **body: str) -> Row:
            return self._row(
                f"POST /alerts/{{id}}/{action}",
                (self._request("POST", f"/alerts/{one}/{action}", json=body) for one in held),
                lambda answer: answer.json()["status"] == status,
            )

        claims = [self._request("POST", "/alerts/claim")] * QUICK_CALLS
        yield self._row("POST /alerts/claim", claims, holds_another)
        yield each("release", "open")
        yield each("claim", "claimed")
        yield each("resolve", "resolved", result="reached", note="Will wait at home.")

    def _orders(self) -> Iterator[Row]:
        ids = _some(self._recent, QUICK_CALLS)["order_id"]
        contact = {"contact": {"phone": "0901 234 567"}}
        amendments = (self._request("PATCH", f"/orders/{one}", json=contact) for one in ids)
        yield self._row("PATCH /orders/{id}", amendments)
        erasures = (self._request("DELETE", f"/orders/{one}/contact") for one in ids)
        yield self._row("DELETE /orders/{id}/contact", erasures)
        expect(fetch(self._client, f"/orders/{ids[0]}")["contact"] is None, "A contact was kept")

    def _reports(self) -> Iterator[Row]:
        for days in (1, 30):
            orders = self._exported(start := days_ago(days))
            yield self._row(
                f"GET /report, {days} d: {orders.height:,} orders",
                [self._request("GET", "/report", params={"from": start})] * SLOW_CALLS,
                lambda answer, late=orders["is_late"]: answer.json()["late"] == late.sum(),
                patience=10,
            )
        for file_format, days in (("csv", 30), ("parquet", 30), ("xlsx", 1)):
            query = {"from": days_ago(days), "format": file_format}
            exports = [self._request("GET", "/orders", params=query)] * SLOW_CALLS
            yield self._row(f"GET /orders, {days} d as {file_format}", exports)
        yield self._row("GET /monitor", [self._request("GET", "/monitor")] * SLOW_CALLS)

    def _outcomes(self) -> Iterator[Row]:
        delivered = self._recent.drop_nulls("delivered_at")

        def corrections(count: int) -> httpx.Request:
            later = pl.col("delivered_at").dt.epoch("us") + 1 + secrets.randbelow(times.SECOND)
            outcomes = outcomes_of(_some(delivered, count).with_columns(delivered_at=later))
            body = {"outcomes": outcomes, "complete_through": days_ago(0)}
            return self._request("POST", "/outcomes", json=body)

        for most, calls in ((SMALL, 50), (LARGE, 1)):
            count = min(most, delivered.height)
            yield self._row(
                f"POST /outcomes, {count:,} changed",
                map(corrections, [count] * calls),
                lambda answer, count=count: answer.json()["changed"] == count,
            )

    def _evaluations(self) -> Iterator[Row]:
        known = self._recent.drop_nulls("is_late")
        for most, calls in ((SMALL, 50), (LARGE, 1)):
            some = _some(known, most).with_columns(
                y_true="is_late", y_pred="alert", y_score="late_probability"
            )
            for form, body in _evaluation_forms(some).items():
                yield self._row(
                    f"POST /evaluate, {form}, {some.height:,}",
                    [self._request("POST", "/evaluate", **body)] * calls,
                    lambda answer, late=some["y_true"]: answer.json()["late"] == late.sum(),
                )

    def _row(
        self,
        name: str,
        requests: Iterable[httpx.Request],
        is_right: Callable[[httpx.Response], object] = lambda answer: True,
        patience: float = 3,
    ) -> Row:
        timings = timed(requests, self._client, is_right, patience=patience)
        return [name, len(timings.seconds), timings.milliseconds(50), timings.milliseconds(99)]

    def _exported(self, start: str, end: str | None = None) -> pl.DataFrame:
        query = {"from": start, "format": "parquet"} | ({"to": end} if end else {})
        answer = self._client.get("/orders", params=query).raise_for_status()
        return pl.read_parquet(io.BytesIO(answer.content))


def _evaluation_forms(orders: pl.DataFrame) -> dict[str, dict[str, Any]]:
    forms: dict[str, dict[str, Any]] = {
        name: {"json": orders.select("y_true", name).to_dict(as_series=False)}
        for name in ("y_pred", "y_score", "order_id")
    }
    as_text = pl.col("ordered_at", "promised_at").dt.to_string("iso:strict")
    sent = orders.select(as_text, *(field.name for field in simulation.FIELDS), "is_late")
    scores = orders.select("y_true", "y_score").write_csv().encode()
    return forms | {
        "orders": {"json": {"orders": sent.to_dicts()}},
        "CSV file": {"files": {"file": ("scores.csv", scores)}},
    }


def _some(orders: pl.DataFrame, most: int) -> pl.DataFrame:
    return orders[np.random.default_rng().permutation(orders.height)[:most]]


def measure(options: argparse.Namespace) -> Iterator[str]:
    installation = stored_orders.filled(options.folder, options.database, options.orders)
    with installation.serve() as server, server.client(installation.admin_key) as client:
        yield stored_orders.describe(installation)
        stored_orders.report_all_outcomes(client)
        caller = Caller(client)
        yield listings.measure(client)
        yield table(["Call", "Calls", "p50, ms", "p99, ms"], caller.rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.stored", description=__doc__)
    stored_orders.add_options(parser, orders=5_000_000)
    publish(measure(parser.parse_args()))
