"""Timing calls, checking their answers, and printing what was found."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np

from benchmarks.servers import BenchmarkError
from benchmarks.standings import hardware


@dataclass(frozen=True)
class Timings:
    seconds: list[float]

    def milliseconds(self, percentile: int) -> str:
        """Of fewer than a hundred calls, the 99th percentile is the slowest."""
        value = 1000 * np.percentile(self.seconds, percentile, method="inverted_cdf")
        return f"{value:,.{1 if value < 100 else 0}f}"


def timed(
    requests: Iterable[httpx.Request],
    client: httpx.Client,
    is_right: Callable[[httpx.Response], object],
    *,
    patience: float = 3,
) -> Timings:
    """Send the requests one after another, until they or `patience` seconds run out."""
    seconds: list[float] = []
    for request in requests:
        started = time.perf_counter()
        answer = client.send(request)
        seconds.append(time.perf_counter() - started)
        if not (answer.is_success and is_right(answer)):
            raise BenchmarkError(f"{request.url} answered {answer.status_code} {answer.text[:500]}")
        if sum(seconds) > patience:
            break
    return Timings(seconds)


def fetch(client: httpx.Client, path: str, **query: Any) -> Any:
    return client.get(path, params=query).raise_for_status().json()


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise BenchmarkError(otherwise)


def publish(paragraphs: Iterable[str]) -> None:
    """Print each as soon as it is measured, and then the hardware."""
    try:
        for paragraph in paragraphs:
            print(paragraph, end="\n\n", flush=True)
    except BenchmarkError as error:
        sys.exit(str(error))
    print(f"{hardware()}.")
