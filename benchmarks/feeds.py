"""How fast /outcomes and /events store what they are sent, and how much memory they need."""

import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from app.domain import times
from app.domain.times import DAY, HOUR, MINUTE
from app.store.engine import bulk
from app.store.engine.database import Database
from app.store.engine.upgrade import upgrade
from app.store.tables.orders import orders, tracking_events
from benchmarks import processes
from benchmarks.figures import expect
from benchmarks.servers import ALL_CORES, Deployment, Server, progress, scratch
from benchmarks.standings import hardware, table
from tests.support.postgresql import PostgreSQL

ORDERS, WITH_EVENTS, SENT = 250_000, 200_000, 100_000
STORED_EVENTS = ("accepted", "packed", "picked_up", "at_hub", "on_van")
LARGE_BYTES = 95 * 2**20
FIELDS = '{"hub": "north", "note": "%s"}' % ("x" * 200)


class Feeds:
    """Posts to one server. Processor time includes that of its workers, and of PostgreSQL."""

    def __init__(self, server: Server, key: str, others: Sequence[int]) -> None:
        self._server, self._client, self._pids = server, server.client(key), [server.pid, *others]
        self._client.timeout = 900

    def rate(self, feed: str, rows: pl.DataFrame, batch: int, form: str, count: str) -> list[str]:
        requests = [_request(feed, some, form) for some in rows.iter_slices(batch)]
        started, used = time.perf_counter(), self._cpu_seconds()
        answers = [self._client.post(f"/{feed}", **request).json() for request in requests]
        seconds, used = time.perf_counter() - started, self._cpu_seconds() - used
        expect(sum(each.get(count, 0) for each in answers) == rows.height, str(answers[0]))
        rates = (f"{rows.height / each:,.0f}" for each in (seconds, used))
        return [f"{count.capitalize()} {feed}", form, f"{batch:,}", *rates]

    def peak(self, feed: str, rows: pl.DataFrame, form: str) -> list[str]:
        """The highest that any worker has reached so far. Repeats keep the storing short."""
        size = len(_text(rows, form))
        rows = pl.concat([rows] * (LARGE_BYTES // size + 1)).head(LARGE_BYTES * rows.height // size)
        answer = self._client.post(f"/{feed}", **_request(feed, rows, form))
        expect(answer.is_success, answer.text)
        workers = processes.children(self._server.pid)
        peak = max(processes.megabytes(pid, "VmHWM") for pid in workers)
        return [f"/{feed}", form, f"{rows.height:,}", f"{peak:,.0f}"]

    def _cpu_seconds(self) -> float:
        return sum(map(processes.cpu_seconds, self._pids))


def _text(rows: pl.DataFrame, form: str) -> bytes:
    instants = pl.col("^(.*_)?at$").cast(pl.Datetime("us"))
    rows = rows.with_columns(instants.dt.strftime("%Y-%m-%dT%H:%M:%S+00:00"))
    return (rows.write_json() if form == "JSON" else rows.write_csv()).encode()


def _request(feed: str, rows: pl.DataFrame, form: str) -> dict[str, Any]:
    text = _text(rows, form)
    if form == "JSON":
        return {"content": b'{"%s": %s, "complete_through": null}' % (feed.encode(), text)}
    return {"files": {"file": ("rows.csv", text)}, "data": {"complete_through": "null"}}


def fill(url: str) -> pl.DataFrame:
    """Stores delivered orders with random ids, and events for most. Returns the orders."""
    ids = np.random.default_rng(1).integers(2**62, size=ORDERS)
    placed = times.now() - 2 * DAY + np.arange(ORDERS) * (DAY // ORDERS)
    frame = pl.DataFrame({"order_id": [f"{each:016x}" for each in ids], "ordered_at": placed})
    at = pl.col("ordered_at")
    stored = frame.with_columns(
        decided_at=at,
        promised_at=at + 90 * MINUTE,
        delivered_at=at + 60 * MINUTE,
        fields=pl.lit(FIELDS),
    )
    tracked = frame.head(WITH_EVENTS)
    events = pl.concat(_events(tracked, name, n) for n, name in enumerate(STORED_EVENTS))
    upgrade(database := Database(url))
    with database.write(may_be_slow=True) as connection:
        for target, rows in ((orders, stored), (tracking_events, events.sort("order_id"))):
            bulk.append(connection, target, rows.columns, rows.rows())
        if not database.is_sqlite:
            connection.exec_driver_sql("ANALYZE")
    database.close()
    return frame


def _events(placed: pl.DataFrame, name: str, minutes: int) -> pl.DataFrame:
    return placed.select("order_id", event=pl.lit(name), at=pl.col("ordered_at") + minutes * MINUTE)


def _outcomes(placed: pl.DataFrame, minutes: int) -> pl.DataFrame:
    return placed.select("order_id", delivered_at=pl.col("ordered_at") + minutes * MINUTE)


def rates(feeds: Feeds, placed: pl.DataFrame) -> Iterator[list[str]]:
    """Every row is for another random order.

    A large request covers a whole day, as a backlog does. A small one covers a minute.
    """
    feeds.rate("events", _events(placed.head(10), "warm_up", 5), 2, "CSV", "new")
    for n, form in enumerate(("JSON", "CSV")):
        some = placed.sample(SENT, shuffle=True, seed=n)
        yield feeds.rate("outcomes", _outcomes(some, 70 + n), SENT, form, "changed")
        yield feeds.rate("events", _events(some, f"large_{n}", 10), SENT, form, "new")
        lately = times.now() - HOUR + pl.int_range(pl.len()) * MINUTE // 1000
        few = some.head(SENT // 4).select("order_id", event=pl.lit(f"small_{n}"), at=lately)
        yield feeds.rate("events", few, 1000, form, "new")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="on a server of its own")
    parser.add_argument("--only", choices=["rates", "memory"])
    options = parser.parse_args()
    with scratch() as folder, ExitStack() as stack:
        url, others = None, []
        if options.postgresql:
            postgresql = stack.enter_context(PostgreSQL())
            lock_file = Path(postgresql.folder, "data", "postmaster.pid")
            url, others = postgresql.new_database(), [int(lock_file.read_text().split()[0])]
        business = Deployment(folder, url)
        progress(f"Storing {ORDERS:,} orders and {WITH_EVENTS * len(STORED_EVENTS):,} events")
        placed = fill(business.database_url)
        server = stack.enter_context(business.serve(ready_path="/health/live", cores=ALL_CORES))
        feeds = Feeds(server, business.admin_key, others)
        if options.only != "memory":
            header = ["Rows", "As", "In a request", "A second", "A second of processor time"]
            print(table(header, rates(feeds, placed), labels=2), end="\n\n", flush=True)
        if options.only != "rates":
            few = placed.head(SENT)
            large = {"outcomes": _outcomes(few, 80), "events": _events(few, "repeated", 30)}
            peaks = (
                feeds.peak(feed, rows, form)
                for form in ("JSON", "CSV")
                for feed, rows in large.items()
            )
            header = ["95 MiB to", "As", "Rows", "A worker's peak so far, MB"]
            print(table(header, peaks, labels=2), end="\n\n")
    print(f"{hardware()}.")


if __name__ == "__main__":
    main()
