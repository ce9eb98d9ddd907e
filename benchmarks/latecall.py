"""latecall as a contestant: its defaults, a checkout key, live conditions and durable storage."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import polars as pl
import sqlalchemy

from benchmarks import wrk
from benchmarks.contestant import Contestant, Load
from benchmarks.olist import Row
from benchmarks.peers.order import ZONE
from benchmarks.servers import BenchmarkError, Installation, Server


class Latecall(Contestant):
    name = "latecall"
    ready_path = "/health/ready"

    def __init__(self, installation: Installation, history: pl.DataFrame) -> None:
        self._installation = installation
        self._acknowledged = 0
        self._in_doubt = 0
        self._megabytes = 0.0
        history.write_parquet(file := installation.folder / "history.parquet")
        installation.run("train", file, "--timezone", ZONE.key)
        key = installation.run("keys", "create", "--role=checkout", "--name=benchmark", "--json")
        self.key = json.loads(key)["key"]

    @contextmanager
    def serve(self) -> Iterator[Server]:
        with self._installation.serve() as server:
            # Live conditions are used only while the order system says its outcomes are complete.
            outcomes = {"outcomes": [], "complete_through": datetime.now(UTC).isoformat()}
            with server.client(self.key) as client:
                client.post("/outcomes", json=outcomes).raise_for_status()
            yield server

    def path(self, load: Load) -> str:
        return f"{super().path(load)}{'?dry_run=true' if load.dry_run else ''}"

    def measure(
        self, server: Server, load: Load, orders: Sequence[Row], seconds: int
    ) -> wrk.Result:
        result = super().measure(server, load, orders, seconds)
        self._megabytes = max(self._megabytes, server.resident_megabytes())
        if not load.dry_run:
            self._acknowledged += result.acknowledged * load.orders_per_request
            # When wrk stops, each connection may have a request in flight.
            self._in_doubt += (load.connections + result.bad) * load.orders_per_request
        return result

    def audit(self) -> str:
        """Check the database against the answers given, and say what was found."""
        engine = sqlalchemy.create_engine(
            self._installation.database_url, poolclass=sqlalchemy.NullPool
        )
        with engine.connect() as connection:
            count = connection.exec_driver_sql
            stored = count("SELECT count(*) FROM orders WHERE decided_at IS NOT NULL").scalar_one()
            alerts = count("SELECT count(*) FROM alerts").scalar_one()
        tally = (
            f"latecall acknowledged {self._acknowledged:,} decisions and stored {stored:,} in "
            f"{engine.name}; up to {self._in_doubt:,} were in flight or answered badly."
        )
        if not 0 <= stored - self._acknowledged <= self._in_doubt:
            raise BenchmarkError(f"The counts disagree: {tally}")
        if not alerts:
            raise BenchmarkError(f"No alert was queued, so that work went unmeasured: {tally}")
        return (
            f"{tally} {alerts / stored:.1%} queued an alert. "
            f"Its process held at most {self._megabytes:.0f} MB at the end of a run."
        )
