"""Measure latecall at checkout beside its peers, and print the results as Markdown.

Needs Linux, two cores and wrk. The first run installs the peers in benchmarks/.peers.
"""

import argparse
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks import olist, wrk
from benchmarks.contestant import BATCH_SIZE, Contestant, Load
from benchmarks.latecall import Latecall
from benchmarks.peers import lineup
from benchmarks.servers import BenchmarkError, Deployment, progress, scratch
from benchmarks.standings import Standings, hardware

LOADS = [
    Load(1),
    Load(32),
    Load(128),
    # With two connections, the server has work while wrk builds the next large body.
    Load(2, batch=True, dry_run=True),
    Load(2, batch=True),
]
WARM_UP, WARM_UP_SECONDS = Load(32), 2
# For what a server does once after its start, such as starting a worker process.
SETTLE_SECONDS = 3
DISTINCT_ORDERS = 20 * BATCH_SIZE
PROBES = 100


def parse_options() -> argparse.Namespace:
    names = [contestant.name for contestant in [Latecall, *lineup.PEERS]]
    parser = argparse.ArgumentParser("python -m benchmarks.checkout", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=int, default=5, help="length of each run (default: %(default)s)")
    add("--rounds", type=int, default=3, help="runs of each load (default: %(default)s)")
    add("--only", nargs="+", choices=names, default=names, help="servers to measure")
    add("--rising-ids", action="store_true", help="order ids in sequence, not at random")
    add("--notice", metavar="DURATION", help="latecall watches orders with this notice, as in 2d")
    add("--database", metavar="URL", help="an empty database for latecall (default: SQLite)")
    add("--history", type=Path, default="../shared/data/olist.parquet", help="the Olist orders")
    options = parser.parse_args()
    if min(options.seconds, options.rounds) < 1:
        parser.error("--seconds and --rounds must be at least 1")
    if not options.history.is_file():
        parser.error(f"there is no {options.history}; name the Olist orders with --history")
    if not shutil.which("wrk"):
        parser.error("wrk is not installed")
    return options


def prepare(options: argparse.Namespace, history: pl.DataFrame, folder: Path) -> list[Contestant]:
    contestants: list[Contestant] = []
    if Latecall.name in options.only:
        progress("Training latecall")
        deployment = Deployment(folder / "latecall", options.database)
        contestants.append(Latecall(deployment, history, options.notice))
    if peers := [peer for peer in lineup.PEERS if peer.name in options.only]:
        progress("Training the peers' model")
        lineup.train(folder, olist.labelled_orders(history))
        contestants += [peer(folder, olist.new_orders(history, PROBES)) for peer in peers]
    return contestants


def race(
    contestants: Sequence[Contestant], orders: Sequence[olist.Row], *, rounds: int, seconds: int
) -> Standings:
    """Servers take turns, so that a machine's slow minute does not fall on one of them.

    Only one is alive at a time, so that none pays for another's background work.
    """
    standings = Standings(LOADS)
    for number in range(1, rounds + 1):
        for contestant in contestants:
            progress(f"Round {number} of {rounds}: {contestant.name}")
            with contestant.serve() as server:
                contestant.measure(server, WARM_UP, orders, WARM_UP_SECONDS)
                time.sleep(SETTLE_SECONDS)
                for load in filter(contestant.path, LOADS):
                    result = contestant.measure(server, load, orders, seconds)
                    standings.add(load, contestant.name, result)
    return standings


def main() -> None:
    options = parse_options()
    history = olist.history_until_now(options.history)
    fresh = {"order_id": wrk.NEXT_ID if options.rising_ids else wrk.FRESH_ID, "ordered_at": wrk.NOW}
    orders = [order | fresh for order in olist.new_orders(history, DISTINCT_ORDERS)]
    with scratch() as folder:
        contestants = prepare(options, history, folder)
        standings = race(contestants, orders, rounds=options.rounds, seconds=options.seconds)
        method = (
            f"Medians of {options.rounds} × {options.seconds} s, the server on one core and wrk "
            f"on another. {hardware()}."
        )
        print(*filter(None, [standings.figures(), standings.ratios(), method]), sep="\n\n")
        for contestant in contestants:
            if isinstance(contestant, Latecall):
                print(f"\n{contestant.audit()}")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))
