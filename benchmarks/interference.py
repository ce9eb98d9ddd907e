"""Checkout while heavy work runs on the same core, and a server's memory under lasting load.

It adds the orders that it sends to the installation, so run `benchmarks.stored` first.
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat, takewhile
from statistics import median
from threading import Event

import httpx

from benchmarks import processes, stored_orders
from benchmarks.figures import publish, timed
from benchmarks.listings import days_ago
from benchmarks.servers import Server
from benchmarks.standings import table
from benchmarks.traffic import check_out
from benchmarks.training import labelled_scores

SCORES = 5_000_000
CONNECTIONS = (1, 32)
READINGS = 5

Work = tuple[httpx.Request, Callable[[httpx.Response], object]]


def heavy_work(client: httpx.Client) -> dict[str, Work]:
    y_true, y_score = labelled_scores(SCORES)
    # Rounded, so that the body stays within the limit on a request's size.
    body = {"y_true": y_true.astype(int).tolist(), "y_score": y_score.round(6).tolist()}
    period = {"from": days_ago(30), "to": days_ago(0)}
    return {
        f"/evaluate on {SCORES:,} scores": (
            client.build_request("POST", "/evaluate", json=body),
            lambda answer: answer.json()["late"] == y_true.sum(),
        ),
        "a 30-day /report": (
            client.build_request("GET", "/report", params=period),
            lambda answer: len(answer.json()["by_day"]) > 1,
        ),
    }


def latencies(server: Server, key: str, client: httpx.Client, seconds: int) -> Iterator[list[str]]:
    work = heavy_work(client)
    for connections in CONNECTIONS:
        for name in ("nothing", *work):
            over = Event()
            with ThreadPoolExecutor(1) as beside:
                heavy = beside.submit(_repeated, client, work[name], over) if name in work else None
                try:
                    result = check_out(server, key, connections=connections, seconds=seconds)
                finally:
                    over.set()
            yield [
                name,
                str(connections),
                f"{result.per_second:,.0f}",
                f"{result.p50_ms:.2f}",
                f"{result.p99_ms:.2f}",
                f"{heavy.result():.1f}" if heavy else "–",
            ]


def _repeated(client: httpx.Client, work: Work, over: Event) -> float:
    request, is_right = work
    requests = takewhile(lambda _: not over.is_set(), repeat(request))
    return median(timed(requests, client, is_right, patience=float("inf")).seconds)


def memory(server: Server, key: str, requests: int) -> Iterator[list[str]]:
    answered = 0
    for reading in range(1, READINGS + 1):
        while answered < requests * reading / READINGS:
            answered += check_out(server, key, connections=32, seconds=5).acknowledged
        yield [f"{answered:,}", *_megabytes(server)]


def _megabytes(server: Server) -> list[str]:
    others = processes.children(server.pid)
    return [
        f"{megabytes:,.0f}"
        for which in ("VmRSS", "VmHWM")
        for megabytes in (
            processes.megabytes(server.pid, which),
            sum(processes.megabytes(pid, which) for pid in others),
        )
    ]


def measure(options: argparse.Namespace) -> Iterator[str]:
    installation = stored_orders.filled(options.folder, options.database, options.orders)
    key = installation.admin_key
    yield stored_orders.describe(installation)
    with installation.serve() as server, server.client(key) as client:
        stored_orders.report_all_outcomes(client)
        header = ["/predict beside", "Connections", "Orders a second", "p50, ms", "p99, ms"]
        yield table([*header, "The work took, s"], latencies(server, key, client, options.seconds))
        rows = [["0, after the work above", *_megabytes(server)]]
        rows += memory(server, key, options.requests) if options.requests else []
        header = ["Serving process, MB", "Workers, MB", "Its peak, MB", "Their peaks, MB"]
        yield table(["Requests", *header], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.interference", description=__doc__)
    stored_orders.add_options(parser, orders=5_000_000)
    add = parser.add_argument
    add("--seconds", type=int, default=8, help="length of each run (default: %(default)s)")
    add("--requests", type=int, default=1_000_000, help="to watch memory over; 0 leaves it out")
    publish(measure(parser.parse_args()))
