"""The checkout benchmark's results, as Markdown."""

import os
import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from benchmarks import wrk
from benchmarks.contestant import Load
from benchmarks.latecall import Latecall
from benchmarks.peers.lineup import BentoML, MLServer

MODEL_SERVERS = [MLServer.name, BentoML.name]


@dataclass(frozen=True)
class Figures:
    """Medians over the rounds; bad answers are summed, so that none is hidden."""

    orders_per_second: float
    p50_ms: float
    p99_ms: float
    bad: int


class Standings:
    def __init__(self, loads: Sequence[Load]) -> None:
        self._runs: dict[Load, dict[str, list[wrk.Result]]] = {
            load: defaultdict(list) for load in loads
        }

    def add(self, load: Load, name: str, result: wrk.Result) -> None:
        self._runs[load][name].append(result)

    def figures(self) -> str:
        return table(
            ["Load", "Server", "Orders a second", "p50, ms", "p99, ms", "Bad answers"],
            (
                [
                    load,
                    name,
                    f"{f.orders_per_second:,.0f}",
                    f"{f.p50_ms:.2f}",
                    f"{f.p99_ms:.2f}",
                    f.bad,
                ]
                for load in self._runs
                for name, f in self._medians(load).items()
            ),
            labels=2,
        )

    def ratios(self) -> str:
        """latecall's figures divided by its peers'. Empty unless both ran."""
        header = ["latecall ÷ peer", "Fastest peer", "Orders a second", "p50", "p99"]
        header += [f"Orders a second ÷ {name}" for name in MODEL_SERVERS]
        rows = list(self._ratio_rows())
        return table(header, rows, labels=2) if rows else ""

    def _ratio_rows(self) -> Iterator[list[object]]:
        for load in self._runs:
            ours = self._medians(load).get(Latecall.name)
            # Peers store nothing, so their only batch is a dry run.
            peers = self._medians(replace(load, dry_run=load.batch))
            peers.pop(Latecall.name, None)
            if not ours or not peers:
                continue
            rates = {name: figures.orders_per_second for name, figures in peers.items()}
            fastest = max(rates, key=rates.__getitem__)
            yield [
                load,
                fastest,
                _ratio(ours.orders_per_second, rates[fastest]),
                _ratio(ours.p50_ms, peers[fastest].p50_ms),
                _ratio(ours.p99_ms, peers[fastest].p99_ms),
                *(_ratio(ours.orders_per_second, rates.get(name)) for name in MODEL_SERVERS),
            ]

    def _medians(self, load: Load) -> dict[str, Figures]:
        return {
            name: Figures(
                orders_per_second=median(run.per_second for run in runs) * load.orders_per_request,
                p50_ms=median(run.p50_ms for run in runs),
                p99_ms=median(run.p99_ms for run in runs),
                bad=sum(run.bad for run in runs),
            )
            for name, runs in self._runs[load].items()
        }


def _ratio(ours: float, theirs: float | None) -> str:
    return f"{ours / theirs:.2f}×" if theirs else "–"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, labels: int = 1) -> str:
    """A Markdown table. The columns after the first `labels` hold figures, and align right."""
    rule = ["---"] * labels + ["---:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, rule, *rows])


def hardware() -> str:
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores, "
        f"{memory / 2**30:.0f} GiB, Linux {platform.release()}, Python {platform.python_version()}"
    )
