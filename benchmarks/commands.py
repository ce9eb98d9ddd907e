"""The time and the peak memory of every command, on a simulated history of a year."""

import argparse
import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from app.demo.simulation import TIMEZONE
from app.domain import times
from benchmarks import stopwatch, stored_orders
from benchmarks.figures import expect, publish
from benchmarks.servers import Deployment, progress, scratch
from benchmarks.standings import table

DAYS = 364


def measure(orders: int, database_url: str | None) -> Iterator[str]:
    history = stored_orders.simulated(orders, days=DAYS, seed=2).drop("rescued_at")
    today = times.local_day(times.now(), TIMEZONE)
    rows: list[list[str]] = []

    with scratch() as folder:
        deployment = Deployment(folder, database_url)

        def run(name: str, *arguments: str | Path) -> Any:
            done = stopwatch.run(deployment, *arguments)
            rows.append([name, f"{done.seconds:.2f}", f"{done.megabytes:,.0f}"])
            progress(" ".join(rows[-1]))
            return json.loads(done.output) if "--json" in arguments else None

        def train(name: str, *arguments: str) -> str:
            return run(name, "train", *arguments, "--json")["model_version"]

        history.with_columns(pl.col("^.*_at$").cast(pl.Datetime("us", "UTC"))).write_csv(
            folder / (file := "history.csv")
        )
        last_week = str(today - timedelta(days=7))
        first = train("`train FILE`, with its first activation", file, "--until", last_week)
        whole = train("`train FILE`", file)
        run("`models activate`", "models", "activate", whole)
        second = train("`train`, from stored orders", "--until", last_week)
        run("`models compare`, on a week", "models", "compare", first, second)
        run("`models list`", "models", "list")

        scored = run("`score`", "score", file, "--out", "scored.csv", "--json")
        expect(scored["orders"] == history.height, "`score` left orders out")
        judged = run("`evaluate`, orders", "evaluate", file, "--json")
        expect(judged["orders"] + judged["pending"] == history.height, "`evaluate` left orders out")
        run("`backtest`, one month", "backtest", file, "--from", *_last_month(), "--json")
        with deployment.serve() as server:
            service = ["--url", server.url, "--key", deployment.admin_key]
            evening = f"{today - timedelta(days=1)}T20:00"
            run("`replay`, four hours", "replay", file, *service, "--from", evening)

        run("`backup`", "backup", "backup")
        run("`keys create`", "keys", "create", "--role=agent", "--name=benchmark")
        run("`keys list`", "keys", "list")
        run("`keys revoke`", "keys", "revoke", "benchmark")
        yield stored_orders.describe(deployment)
    yield table(["Command", "Seconds", "Peak memory, MB"], rows)


def _last_month() -> list[str]:
    end = times.local_day(times.now(), TIMEZONE).replace(day=1)
    return [str((end - timedelta(days=1)).replace(day=1)), "--until", str(end)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    add = parser.add_argument
    add("--orders", type=int, default=1_000_000, help="in the history (default: %(default)s)")
    add("--database", metavar="URL", help="an empty PostgreSQL database (default: SQLite)")
    options = parser.parse_args()
    publish(measure(options.orders, options.database))
