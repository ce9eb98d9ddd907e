"""How fast a retry queue of old orders drains, and what live checkout suffers meanwhile.

The server and its workers share one core. Each backlog meets a new copy of the same installation.
"""

import argparse
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from app.client.replay import orders_of
from app.demo import simulation
from benchmarks import processes, stored_orders, traffic, wrk
from benchmarks.figures import expect, publish
from benchmarks.olist import Row
from benchmarks.servers import Deployment, Server, scratch
from benchmarks.standings import table

SENDERS = 32
LIVE_CONNECTIONS = (32, 1)
DISTINCT_ORDERS = 10_000
SECONDS_BETWEEN_WATERMARKS = 0.5

Sending = Callable[[Server, str, Sequence[Row], int], float]
"""Sends the orders for so many seconds, and returns how many were answered in each."""


def old_orders(days: int) -> list[Row]:
    """In no order, from the days before today."""
    past = stored_orders.simulated(DISTINCT_ORDERS, days=days, seed=4)
    shuffled = past.sample(fraction=1, shuffle=True, seed=0).head(DISTINCT_ORDERS)
    return [order | {"order_id": wrk.FRESH_ID} for order in orders_of(shuffled, simulation.FIELDS)]


def one_by_one(server: Server, key: str, orders: Sequence[Row], seconds: int) -> float:
    url = f"{server.url}/predict"
    result = wrk.post(url, orders, connections=SENDERS, seconds=seconds, key=key)
    expect(not result.bad, f"Not every old order got its score: {result}")
    return result.per_second


def in_batches(server: Server, key: str, orders: Sequence[Row], seconds: int) -> float:
    """All the orders in each request, while the watermark keeps moving."""
    started, answered = time.monotonic(), 0
    with server.client(key) as client, ThreadPoolExecutor(1) as beside:
        while time.monotonic() - started < seconds:
            batch = [order | {"order_id": secrets.token_hex(16)} for order in orders]
            answer = beside.submit(client.post, "/predict/batch", json={"orders": batch})
            while not answer.done():
                stored_orders.report_all_outcomes(client)
                time.sleep(SECONDS_BETWEEN_WATERMARKS)
            results = answer.result().raise_for_status().json()["results"]
            expect(all("late_probability" in each for each in results), "An order was refused.")
            answered += len(results)
    return answered / (time.monotonic() - started)


BACKLOGS: dict[str, tuple[int, Sending]] = {
    f"yesterday, from {SENDERS} senders": (1, one_by_one),
    f"two months, from {SENDERS} senders": (60, one_by_one),
    f"two months, in batches of {DISTINCT_ORDERS:,}, with watermarks": (60, in_batches),
}


@contextmanager
def copy_of(filled: Deployment) -> Iterator[tuple[Server, str, httpx.Client]]:
    with scratch() as folder:
        shutil.copytree(filled.folder, folder, dirs_exist_ok=True)
        deployment = Deployment(folder)
        with deployment.serve() as server, server.client(deployment.admin_key) as client:
            stored_orders.report_all_outcomes(client)
            yield server, deployment.admin_key, client


def live(server: Server, key: str, seconds: int) -> list[wrk.Result]:
    return [
        traffic.check_out(server, key, connections=n, seconds=seconds) for n in LIVE_CONNECTIONS
    ]


def rows(filled: Deployment, seconds: int) -> Iterator[list[str]]:
    with copy_of(filled) as (server, key, _):
        traffic.check_out(server, key, connections=SENDERS, seconds=seconds)
        usual = live(server, key, seconds)
        yield ["none: live orders", "–", f"{usual[0].per_second:,.0f}", *_harm(usual, server)]
    for name, (days, sending) in BACKLOGS.items():
        orders = old_orders(days)
        with copy_of(filled) as (server, key, client), ThreadPoolExecutor(1) as beside:
            # The first answers wait for a worker to start, and for the past to be read.
            first = [order | {"order_id": secrets.token_hex(16)} for order in orders[:100]]
            start = client.post("/predict/batch", json={"orders": first}).raise_for_status().elapsed
            send = partial(sending, server, key, orders)
            rate = send(seconds)
            backlog = beside.submit(send, len(LIVE_CONNECTIONS) * seconds + 1)
            meanwhile = live(server, key, seconds)
            backlog.result()
            yield [name, f"{start.total_seconds():.1f}", f"{rate:,.0f}", *_harm(meanwhile, server)]


def _harm(results: list[wrk.Result], server: Server) -> list[str]:
    workers = (processes.megabytes(pid, "VmHWM") for pid in processes.children(server.pid))
    return [
        *(f"{each.p99_ms:.1f}" for each in results),
        f"{max(each.longest_ms for each in results):.0f}",
        f"{processes.megabytes(server.pid, 'VmHWM'):,.0f}",
        f"{max(workers):,.0f}",
    ]


def measure(options: argparse.Namespace) -> Iterator[str]:
    with scratch() as folder:
        filled = stored_orders.filled(options.folder or folder, None, options.orders, open_alerts=0)
        filled.skip_first_sweep()
        yield stored_orders.describe(filled)
        header = [
            "Backlog",
            "The first 100, s",
            "Then, orders a second",
            *(f"Live p99 at {n}, ms" for n in LIVE_CONNECTIONS),
            "Longest live wait, ms",
            "Server's peak, MB",
            "Largest worker's, MB",
        ]
        yield table(header, rows(filled, options.seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.backlog", description=__doc__)
    add = parser.add_argument
    add("--orders", type=int, default=150_000, help="stored in a year (default: %(default)s)")
    add("--folder", type=Path, help="where to keep the installation for another run")
    add("--seconds", type=int, default=3, help="length of each run (default: %(default)s)")
    publish(measure(parser.parse_args()))
