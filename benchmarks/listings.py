"""Time GET /alerts with each filter and sort, on first pages and on pages half-way through."""

from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from typing import Any, get_args

import httpx

from app.store.alert_pages import Sort
from benchmarks.figures import Timings, fetch, timed
from benchmarks.standings import table

Query = dict[str, Any]

CALLS = 100


def measure(client: httpx.Client) -> str:
    sorts = get_args(Sort)
    rows = []
    for name, filters in _filters(client).items():
        firsts, laters = zip(*(_times(client, filters | {"sort": s}) for s in sorts), strict=True)
        slowest_first = Timings([each for first in firsts for each in first.seconds])
        rows.append([name, *(t.milliseconds(99) for t in laters), slowest_first.milliseconds(100)])
    header = ["GET /alerts, p99 in ms", *(f"by `{sort}`" for sort in sorts), "Slowest first call"]
    return table(header, rows)


def days_ago(days: float) -> str:
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def _filters(client: httpx.Client) -> dict[str, Query]:
    [alert] = fetch(client, "/alerts", status="resolved", sort="-created_at", limit=1)["items"]
    [waiting] = fetch(client, "/alerts", status="open", limit=1)["items"]
    return {
        "no filter": {},
        **{status: {"status": status} for status in ("open", "claimed", "resolved", "closed")},
        "an order": {"order_id": alert["order_id"]},
        "a phone number": {"phone": waiting["contact"]["phone"]},
        "changed in the last hour": {"updated_since": days_ago(1 / 24)},
        "one day": {"from": days_ago(101), "to": days_ago(100)},
        "30 days": {"from": days_ago(130), "to": days_ago(100)},
        "an agent": {"agent": alert["agent"]},
        "an agent's claimed": {"agent": alert["agent"], "status": "claimed"},
    }


def _times(client: httpx.Client, query: Query) -> tuple[Timings, Timings]:
    """Of each page's first call, which may wait for the disk, and of the calls after it."""
    pages = [query, query | _half_way(client, query)]
    requests = (client.build_request("GET", "/alerts", params=page) for page in cycle(pages))

    def is_right(answer: httpx.Response) -> bool:
        items, key = answer.json()["items"], query["sort"].removeprefix("-")
        read = float if key == "expected_saving" else datetime.fromisoformat
        keys = [read(item[key]) for item in items]
        descending = query["sort"] in ("-created_at", "expected_saving")
        asked = query.keys() & {"status", "order_id", "agent"}
        fitting = all(item[name] == query[name] for item in items for name in asked)
        return fitting and keys == sorted(keys, reverse=descending)

    first = timed(islice(requests, len(pages)), client, is_right)
    return first, timed(islice(requests, CALLS), client, is_right, patience=1)


def _half_way(client: httpx.Client, query: Query) -> Query:
    """A cursor from the middle of a short listing, half a year back where the filter allows."""
    for narrowed in ({"from": days_ago(182.1), "to": days_ago(182)} | query, query):
        if half := len(fetch(client, "/alerts", **narrowed, limit=1000)["items"]) // 2:
            return {"cursor": fetch(client, "/alerts", **narrowed, limit=half)["next_cursor"]}
    return {}
