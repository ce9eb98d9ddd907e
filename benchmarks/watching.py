"""The watcher with many open orders, of a simulated parcel business, on checkout's own core."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from statistics import median

import numpy as np
import polars as pl
from sqlalchemy import text

from app.client.replay import orders_of
from app.demo import simulation
from app.domain import times
from app.domain.orders import Order
from app.domain.times import DAY, HOUR, MINUTE, SECOND, Instant
from app.services.admin import policy
from app.services.checkout import deciding
from app.services.checkout.scoring import ScoredOrder
from app.services.models import train, versions
from app.services.outcomes import recording
from app.services.shared.installation import Installation
from app.services.watching import events, watcher
from benchmarks import processes, stored_orders, wrk
from benchmarks.figures import expect, publish
from benchmarks.servers import Deployment, Server, progress, scratch
from benchmarks.standings import table

NOTICE = 2 * DAY
# The simulation's minutes become hours, so that a promise is several days away.
SLOWER = 90
TIMES = ("ordered_at", "promised_at", "delivered_at")
DECISIONS = "SELECT count(*), count(*) FILTER (WHERE alert) FROM final_decisions"


def slowed(column: str) -> pl.Expr:
    return (pl.col("ordered_at") + (pl.col(column) - pl.col("ordered_at")) * SLOWER).alias(column)


def past() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ninety days of orders and their events, which had all ended some weeks ago."""
    first_day = times.local_day(times.now(), simulation.TIMEZONE) - timedelta(days=130)
    quick = simulation.simulate(first_day, 90, orders_a_day=200)
    theirs = simulation.events_of(quick).join(quick.select("order_id", "ordered_at"), on="order_id")
    return (
        quick.with_columns(map(slowed, TIMES[1:])),
        theirs.select("order_id", "event", slowed("at")),
    )


def place(installation: Installation, orders: pl.DataFrame, promises: np.ndarray) -> None:
    """Store open orders with these promises, and the events that they have had so far."""
    sample = orders.sample(len(promises), with_replacement=True, seed=0)
    now, version = times.now(), str(installation.state.model_version)
    ids = [f"{each:016x}" for each in np.random.default_rng().integers(2**63, size=len(promises))]
    shift = pl.Series(promises) - sample["promised_at"]
    placed = sample.with_columns(pl.col(TIMES) + shift, order_id=pl.Series(ids)).with_columns(
        pl.col("ordered_at").clip(upper_bound=now - HOUR)
    )
    for some in placed.iter_slices(10_000):
        sent = orders_of(some, simulation.FIELDS)
        scored = [
            ScoredOrder(
                Order(order_id=order_id, ordered_at=at, promised_at=promise, fields=fields),
                0.05,
                version,
                [],
            )
            for (order_id, at, promise), fields in zip(
                some.select("order_id", *TIMES[:2]).iter_rows(), sent, strict=True
            )
        ]
        deciding.store(installation.refreshed(), scored)
    packed = placed.select("order_id", event=pl.lit("packed"), at=pl.col("ordered_at") + HOUR)
    events.record(installation.database, packed, now)


def checkout(server: Server, key: str, orders: pl.DataFrame, seconds: int) -> wrk.Result:
    promise = times.to_text(times.now() + 6 * DAY)
    fresh = {"order_id": wrk.FRESH_ID, "ordered_at": wrk.NOW, "promised_at": promise}
    bodies = [order | fresh for order in orders_of(orders.head(2000), simulation.FIELDS)]
    result = wrk.post(f"{server.url}/predict", bodies, connections=1, seconds=seconds, key=key)
    expect(result.acknowledged and not result.bad, f"Not every order got its score: {result}")
    return result


def decisions(installation: Installation) -> tuple[int, int]:
    with installation.database.read() as connection:
        made, alerts = connection.execute(text(DECISIONS)).one()
    return made, alerts


def fall_due_soon(installation: Installation, orders: pl.DataFrame, count: int) -> Instant:
    due_at = times.now() + 3 * SECOND + count * 150
    place(installation, orders, np.full(count, due_at + NOTICE + 2 * MINUTE))
    expect(times.now() < due_at, "Storing the orders took so long that they fell due meanwhile")
    time.sleep((due_at - times.now()) / SECOND)
    return due_at


def measure(options: argparse.Namespace) -> Iterator[str]:
    orders, theirs = past()
    with scratch() as folder:
        deployment = Deployment(folder, options.database)
        with stored_orders.opened(deployment) as installation:
            history = replace(simulation.as_history(orders), events=theirs)
            trained = train.train(installation, history, source="simulated parcels")
            versions.activate(installation, trained.manifest.version, by="benchmark")
            policy.change(
                installation.database, {"notice_minutes": NOTICE / MINUTE}, by="benchmark"
            )
            progress(f"Storing {options.orders:,} open orders")
            later = np.random.default_rng(0).integers(HOUR, 3 * DAY, options.orders)
            place(installation.refreshed(), orders, times.now() + NOTICE + later)
            no_outcomes = history.frame.select("order_id", "delivered_at", "cancelled_at").clear()
            recording.record(installation.refreshed(), no_outcomes, times.now())
            with deployment.serve() as server:
                yield from bursts(installation.refreshed(), server, deployment, orders, options)


def bursts(
    installation: Installation,
    server: Server,
    deployment: Deployment,
    orders: pl.DataFrame,
    options: argparse.Namespace,
) -> Iterator[str]:
    key = deployment.admin_key
    checkout(server, key, orders, seconds=3)
    usual = checkout(server, key, orders, seconds=5)
    rows = [["Checkout alone, one caller", "–", "–", f"{usual.p99_ms:.1f}"]]
    for beside_checkout in (False, True):
        made, alerts = decisions(installation)
        due_at, p99s = fall_due_soon(installation, orders, options.due), []
        while decisions(installation)[0] < made + options.due:
            if beside_checkout:
                p99s.append(checkout(server, key, orders, seconds=3).p99_ms)
            else:
                time.sleep(0.25)
        rows.append(
            [
                f"{options.due:,} decisions fall due" + ", beside that caller" * beside_checkout,
                f"{(times.now() - due_at) / SECOND:.1f}",
                f"{decisions(installation)[1] - alerts:,}",
                f"{median(p99s):.1f} (worst 3 s: {max(p99s):.1f})" if p99s else "–",
            ]
        )
    started = time.monotonic()
    with server.client(key) as client:
        client.patch("/policy", json={"notice_minutes": NOTICE / MINUTE + 30}).raise_for_status()
    while watcher.has_work(installation.refreshed()):
        time.sleep(0.25)
    rows.append(["The notice is made longer", f"{time.monotonic() - started:.1f}", "–", "–"])
    yield f"With {options.orders:,} other open orders:"
    yield table(["", "Seconds", "Alerts", "Checkout's p99, ms"], rows)
    peak = max(processes.megabytes(pid, "VmHWM") for pid in processes.children(server.pid))
    yield f"The largest worker held at most {peak:,.0f} MB."


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.watching", description=__doc__)
    parser.add_argument("--orders", type=int, default=1_000_000, help="open orders")
    parser.add_argument("--due", type=int, default=100_000, help="how many fall due at once")
    parser.add_argument("--database", help="an empty PostgreSQL database, in place of SQLite")
    publish(measure(parser.parse_args()))
