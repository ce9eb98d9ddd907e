"""Five times the load that a server can take: what it still serves, and how it refuses the rest.

    python -m benchmarks.overload

wrk waits for an answer before it asks again, so it slows down with the server. Real customers do
not, and so these requests leave by the clock, each on a connection that is free.
"""

import asyncio
import json
import os
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httptools
import httpx
import numpy as np
import uvloop

from benchmarks.servers import BenchmarkError, Deployment, Server
from benchmarks.wrk import LOAD_CORE
from tests.support import orders

TIMES = 5
CONNECTIONS = 2000
CALLERS_AT_CAPACITY = 32
ID = b"@ID@"


@dataclass
class Run:
    seconds: float = 0
    waits: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By status."""
    megabytes: list[float] = field(default_factory=list)

    def rate(self, *statuses: int) -> float:
        return sum(len(self.waits[status]) for status in statuses) / self.seconds

    def milliseconds(self, status: int) -> str:
        if not self.waits[status]:
            return "none"
        return "{:,.0f} / {:,.0f}".format(*np.percentile(self.waits[status], [50, 99]) * 1000)


class Caller(asyncio.Protocol):
    def __init__(self, run: Run, free: list["Caller"]) -> None:
        self._run, self._free = run, free
        self._parser = httptools.HttpResponseParser(self)

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self._free.append(self)

    def ask(self, request: bytes) -> None:
        self._asked_at = time.perf_counter()
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self._run.waits[self._parser.get_status_code()].append(time.perf_counter() - self._asked_at)
        self._free.append(self)


async def offer(
    server: Server, request: Callable[[], bytes], *, rate: float, connections: int, seconds: float
) -> Run:
    """A request that falls due while every connection is busy is not sent, nor counted."""
    run, free, url = Run(), [], httpx.URL(server.url)
    for _ in range(connections):
        await asyncio.get_running_loop().create_connection(
            lambda: Caller(run, free), url.host, url.port
        )
    await asyncio.sleep(0.5)
    started, due = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        before, due = due, int(elapsed * rate)
        for _ in range(min(due - before, len(free))):
            free.pop().ask(request())
        if elapsed >= len(run.megabytes):
            run.megabytes.append(server.resident_megabytes())
        await asyncio.sleep(0.001)
    async with asyncio.timeout(60):
        while len(free) < connections:
            await asyncio.sleep(0.01)
    run.seconds = time.perf_counter() - started
    for caller in free:
        caller.transport.close()
    if others := run.waits.keys() - {200, 503}:
        raise BenchmarkError(f"Some answers had status {others}")
    return run


_ids = count(10**15)


def requests(key: str, line: str, body: object = None) -> Callable[[], bytes]:
    """Each has new ids, all of one length."""
    content = b"" if body is None else json.dumps(body).encode()
    length = len(content.replace(ID, b"%d" % next(_ids)))
    head = f"{line} HTTP/1.1\r\nauthorization: Bearer {key}\r\ncontent-length: {length}\r\n\r\n"
    template = head.encode() + content
    return lambda: template.replace(ID, b"%d" % next(_ids))


def measure(server: Server, request: Callable[[], bytes], seconds: float) -> list[str]:
    usual = uvloop.run(offer(server, request, rate=1e6, connections=CALLERS_AT_CAPACITY, seconds=3))
    capacity = usual.rate(200)
    flood = uvloop.run(
        offer(server, request, rate=TIMES * capacity, connections=CONNECTIONS, seconds=seconds)
    )
    half = len(flood.megabytes) // 2
    return [
        f"{capacity:,.0f}",
        f"{flood.rate(200, 503) / capacity:.1f}×",
        f"{flood.rate(200):,.0f}",
        flood.milliseconds(200),
        flood.milliseconds(503),
        f"{flood.megabytes[0]:.0f}, {flood.megabytes[half]:.0f}, {flood.megabytes[-1]:.0f}",
    ]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each overload")
    seconds = parser.parse_args().seconds
    batch = [(orders.safe if n % 10 else orders.risky)(order_id=f"@ID@-{n}") for n in range(100)]
    loads = {
        "/predict": ("POST /predict", orders.safe(order_id=ID.decode())),
        "/predict/batch of 100": ("POST /predict/batch", {"orders": batch}),
        "/alerts": ("GET /alerts", None),
    }
    with TemporaryDirectory(prefix="latecall-overload-") as folder:
        deployment, history = Deployment(Path(folder)), Path(folder, "history.parquet")
        deployment.run("train", orders.as_file(orders.recent_orders(21), history))
        with deployment.serve() as server:
            os.sched_setaffinity(0, {LOAD_CORE})
            print(
                "| Load | Capacity, a second | Really offered | Served, a second "
                "| Served p50 / p99, ms | 503 p50 / p99, ms | MB at start, middle, end |\n"
                + "|---" * 7
                + "|"
            )
            for name, (line, body) in loads.items():
                figures = measure(server, requests(deployment.admin_key, line, body), seconds)
                print(f"| {' | '.join([name, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
