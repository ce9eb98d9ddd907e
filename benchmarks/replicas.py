"""Replicas on one PostgreSQL: agents claiming through two, and what a decision costs the database.

PostgreSQL must run on this machine and have no other work, as its processes' CPU time is read.
"""

import argparse
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from secrets import token_hex
from typing import Any, NamedTuple

import psycopg

from benchmarks import processes, stored_orders
from benchmarks.figures import Timings, expect, publish
from benchmarks.servers import Server
from benchmarks.standings import table
from benchmarks.stored_orders import AGENTS
from benchmarks.traffic import check_out

# How many replicas, and how many connections to each.
LOADS = [(1, 1), (1, 32), (1, 128), (2, 32), (2, 128)]

_LOCK_IS_HELD = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"


class Used(NamedTuple):
    """Running totals."""

    replica_seconds: float
    postgresql_seconds: float
    stored_bytes: int
    log_bytes: int
    decisions: int


class PostgreSQL:
    def __init__(self, connection: psycopg.Connection) -> None:
        self.connection = connection
        self._backend = connection.info.backend_pid

    def value(self, query: str) -> Any:
        return self.connection.execute(query).fetchone()[0]

    def used(self, replicas: Sequence[Server]) -> Used:
        everything = processes.cpu_seconds(processes.parent(self._backend))
        return Used(
            sum(processes.cpu_seconds(replica.pid) for replica in replicas),
            everything - processes.cpu_seconds(self._backend),
            self.value("SELECT pg_database_size(current_database())"),
            self.value("SELECT (pg_current_wal_lsn() - '0/0')::bigint"),
            self.value("SELECT max(id) FROM orders"),
        )

    def locked_share(self, seconds: float) -> float:
        """Of that time, by looking at random moments."""
        end, looks = time.monotonic() + seconds, []
        while time.monotonic() < end:
            time.sleep(random.expovariate(100))
            looks.append(self.value(_LOCK_IS_HELD))
        return sum(looks) / len(looks)


def claims(database: PostgreSQL, replicas: Sequence[Server], key: str) -> str:
    """Agents claim until none is left. Each alert, and each customer, must end up with one."""
    ready = database.value("SELECT count(*) FROM alerts WHERE status = 'open'")
    expect(ready, "No alert is open. Wait for the last run's leases to end.")
    shift, seconds = token_hex(3), []
    callers: set[tuple[str, str]] = set()

    def work(number: int) -> list[tuple[str, str]]:
        agent, taken = f"{shift}-{number}", []
        with replicas[number % len(replicas)].client(key) as client:
            while True:
                answer = client.post("/alerts/claim", json={"agent": agent}).raise_for_status()
                seconds.append(answer.elapsed.total_seconds())
                if not answer.content:
                    return taken
                alert = answer.json()
                taken.append((alert["order_id"], agent))
                callers.add(((alert["contact"] or {}).get("phone", alert["order_id"]), agent))

    started = time.perf_counter()
    with ThreadPoolExecutor(AGENTS) as agents:
        answered = [claim for theirs in agents.map(work, range(AGENTS)) for claim in theirs]
    took = time.perf_counter() - started
    held = database.connection.execute(
        "SELECT order_id, agent FROM alerts WHERE status = 'claimed' AND starts_with(agent, %s)",
        [shift],
    ).fetchall()
    doubled, lost = len(answered) - len(dict(answered)), ready - len(dict(answered))
    expect(not doubled and not lost, f"{doubled} alerts were claimed twice, and {lost} never")
    expect(len(callers) == len(dict(callers)), "A customer was with two agents")
    expect(sorted(held) == sorted(answered), "The stored leases differ from the answers")
    waits = map(Timings(seconds).milliseconds, (50, 99))
    return table(
        [
            "Agents",
            "Replicas",
            "Alerts",
            "Doubled",
            "Lost",
            "Claims a second",
            "p50, ms",
            "p99, ms",
        ],
        [[AGENTS, len(replicas), f"{ready:,}", doubled, lost, f"{ready / took:,.0f}", *waits]],
        labels=0,
    )


def decisions(
    database: PostgreSQL, replicas: Sequence[Server], key: str, connections: int, seconds: int
) -> list[object]:
    before = database.used(replicas)
    with ThreadPoolExecutor(len(replicas)) as generators:
        runs = [
            generators.submit(check_out, replica, key, connections=connections, seconds=seconds)
            for replica in replicas
        ]
        # The lock is watched only while the load is sure to be on.
        time.sleep(seconds * 0.2)
        locked = database.locked_share(seconds * 0.8)
    results = [run.result() for run in runs]
    used = Used(*(now - then for now, then in zip(database.used(replicas), before, strict=True)))
    expect(used.decisions >= sum(run.acknowledged for run in results), "Decisions were not stored")
    rate = sum(run.per_second for run in results)
    each = [
        1e6 * used.replica_seconds / used.decisions,
        1e6 * used.postgresql_seconds / used.decisions,
        1e6 * locked / rate,
        used.stored_bytes / used.decisions,
        used.log_bytes / used.decisions,
    ]
    p99 = max(run.p99_ms for run in results)
    load = [len(replicas), connections, f"{rate:,.0f}", f"{p99:.1f}", f"{locked:.0%}"]
    return [*load, *(f"{figure:,.0f}" for figure in each)]


def measure(options: argparse.Namespace) -> Iterator[str]:
    installation = stored_orders.filled(options.folder, options.database, options.orders)
    key = installation.admin_key
    yield stored_orders.describe(installation)
    with ExitStack() as stack:
        replicas = [stack.enter_context(installation.serve(cores=core)) for core in (0, 1)]
        connection = stack.enter_context(psycopg.connect(options.database, autocommit=True))
        database = PostgreSQL(connection)
        stored_orders.report_all_outcomes(stack.enter_context(replicas[0].client(key)))
        yield claims(database, replicas, key)
        header = ["Replicas", "Connections to each", "Decisions a second", "p99, ms", "Lock held"]
        header += ["Replica CPU, µs", "PostgreSQL CPU, µs", "Lock, µs", "Stored, B", "WAL, B"]
        rows = (
            decisions(database, replicas[:count], key, connections, options.seconds)
            for count, connections in LOADS
        )
        yield table(header, rows, labels=0)
    yield (
        "The last five columns are for one decision. Each replica is pinned to a core; PostgreSQL "
        "and wrk run on this same machine."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.replicas", description=__doc__)
    stored_orders.add_options(parser, orders=1_000_000)
    parser.add_argument("--seconds", type=int, default=6, help="of each run (default: %(default)s)")
    options = parser.parse_args()
    if not options.database:
        parser.error("replicas need a PostgreSQL --database")
    publish(measure(options))
