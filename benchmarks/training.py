"""Starting, training and evaluating."""

import argparse
import json
import re
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from app.domain.evaluation import evaluate
from app.domain.labelled import Labelled
from app.domain.policy import Policy
from benchmarks import stopwatch
from benchmarks.figures import expect, publish, timed
from benchmarks.servers import ALL_CORES, START_SECONDS, Deployment, scratch
from benchmarks.standings import table

SCORES = 1_000_000
RUNS = 3
ZONES = {"olist": "America/Sao_Paulo", "flights": "America/New_York"}

Row = tuple[str, str]


def labelled_scores(count: int) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Calibrated, with about a fifth late."""
    random = np.random.default_rng(0)
    y_score = random.beta(0.6, 2.5, count)
    return random.random(count) < y_score, y_score


def rows(data: Path, folder: Path) -> Iterator[Row]:
    for name, zone in ZONES.items():
        file = (data / f"{name}.parquet").resolve()
        events = file.with_stem(f"{name}_events")
        options = ["--events", events, "--timezone", zone, "--json"]
        done = stopwatch.run(Deployment(folder / name), "train", file, *options)
        orders = json.loads(done.output)["orders"]
        figures = f"{done.seconds:.1f} s, {done.megabytes:,.0f} MB"
        yield f"`train` on {name}, {orders:,} orders with events", figures

    trained = Deployment(folder / "olist")
    yield "`--help`", f"{_median(lambda: trained.run('--help')):.2f} s"
    yield (
        "`serve`, until ready",
        f"{median(_until_ready(trained) for _ in range(RUNS)):.2f} s",
    )
    yield (
        "`demo`, until its first answer",
        f"{_until_demo_answers(Deployment(folder)):.1f} s",
    )
    yield from _evaluating(trained)
    yield _optimum()


def _until_ready(deployment: Deployment) -> float:
    started = time.perf_counter()
    with deployment.serve(cores=ALL_CORES):
        return time.perf_counter() - started


def _until_demo_answers(deployment: Deployment) -> float:
    """To the order in the curl line that it prints."""
    started = time.perf_counter()
    with deployment.serve(command="demo", cores=ALL_CORES) as server:
        while not (curl := re.search(r"Bearer (\S+)'.* -d '(.+)'", server.log.read_text())):
            expect(time.perf_counter() - started < START_SECONDS, "The demo printed no curl line")
            time.sleep(0.01)
        with server.client(curl[1]) as client:
            client.post("/predict", json=json.loads(curl[2])).raise_for_status()
        return time.perf_counter() - started


def _evaluating(deployment: Deployment) -> Iterator[Row]:
    y_true, y_score = labelled_scores(SCORES)
    body = {"y_true": y_true.astype(int).tolist(), "y_score": y_score.tolist()}
    with deployment.serve() as server, server.client(deployment.admin_key) as client:
        first, *later = timed(
            [client.build_request("POST", "/evaluate", json=body)] * (1 + RUNS),
            client,
            lambda answer: answer.json()["late"] == y_true.sum(),
            patience=60,
        ).seconds
    yield f"/evaluate on {SCORES:,} scores", f"{median(later):.2f} s"
    yield "The same as a server's first call, which starts a worker", f"{first:.2f} s"


def _optimum() -> Row:
    (y_true, y_score), costs = labelled_scores(SCORES), Policy().costs
    found: dict[str, float] = {}

    def exactly() -> None:
        labelled = Labelled(costs=costs, y_true=y_true, y_score=y_score)
        found["exactly"] = evaluate(labelled, threshold=0.5).optimum.cost

    def in_a_loop() -> None:
        cells = (confusion_matrix(y_true, y_score >= cut).ravel() for cut in np.arange(100) / 100)
        found["in a loop"] = min(costs.cost(tp=tp, fp=fp, fn=fn) for _, fp, fn, tp in cells)

    ours, theirs = _median(exactly), _median(in_a_loop, runs=1)
    expect(found["exactly"] <= found["in a loop"], f"The optimum is not the cheapest: {found}")
    return (
        f"The exact optimum of {SCORES:,} scores, against `confusion_matrix` at 100 thresholds",
        f"{ours:.3f} s against {theirs:.1f} s: {theirs / ours:.0f}×",
    )


def _median(work: Callable[[], object], runs: int = RUNS) -> float:
    return median(timeit.repeat(work, repeat=runs, number=1))


def measure(data: Path) -> Iterator[str]:
    with scratch() as folder:
        yield table(["Measure", "Result"], rows(data, folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.training", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the two histories and their events")
    publish(measure(parser.parse_args().data))
