"""latecall as a contestant: its defaults, a checkout key, live conditions and durable storage."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import NullPool, create_engine

from benchmarks import wrk
from benchmarks.contestant import Contestant, Load
from benchmarks.olist import Row
from benchmarks.peers.order import ZONE
from benchmarks.servers import BenchmarkError, Deployment, Server

DECISIONS = "SELECT count(*) FROM orders WHERE decided_at IS NOT NULL"
ALERTS = "SELECT count(*) FROM alerts"
WATCHED = "SELECT count(watch) FROM orders"


class Latecall(Contestant):
    name = "latecall"
    ready_path = "/health/ready"

    def __init__(
        self, deployment: Deployment, history: pl.DataFrame, notice: str | None = None
    ) -> None:
        self._installation = deployment
        self._database = create_engine(deployment.database_url, poolclass=NullPool)
        self._acknowledged = 0
        self._in_doubt = 0
        self._megabytes = 0.0
        history.write_parquet(file := deployment.folder / "history.parquet")
        deployment.run(
            "train", file, "--timezone", ZONE.key, *(["--notice", notice] if notice else [])
        )
        deployment.skip_first_sweep()
        self._is_watching = notice is not None
        key = deployment.run("keys", "create", "--role=checkout", "--name=benchmark", "--json")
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
        before = self._count(DECISIONS)
        result = super().measure(server, load, orders, seconds)
        self._megabytes = max(self._megabytes, server.resident_megabytes())
        if not load.dry_run:
            acknowledged = result.acknowledged * load.orders_per_request
            # Checked run by run, or one batch in flight could hide a thousand lost decisions.
            if (lost := acknowledged - (self._count(DECISIONS) - before)) > 0:
                raise BenchmarkError(f"{load}: {lost:,} acknowledged decisions were not stored")
            self._acknowledged += acknowledged
            # When wrk stops, each connection may have a request in flight.
            self._in_doubt += (load.connections + result.bad) * load.orders_per_request
        return result

    def audit(self) -> str:
        """Check the stopped server's database against its answers, and say what was found."""
        stored, alerts = self._count(DECISIONS), self._count(ALERTS)
        tally = (
            f"latecall acknowledged {self._acknowledged:,} decisions and stored {stored:,} in "
            f"{self._database.name}; up to {self._in_doubt:,} were in flight or answered badly."
        )
        if not 0 <= stored - self._acknowledged <= self._in_doubt:
            raise BenchmarkError(f"The counts disagree: {tally}")
        watched = self._count(WATCHED)
        if self._is_watching and not watched:
            raise BenchmarkError(f"No order was watched, so the notice had no effect: {tally}")
        if not (alerts or self._is_watching):
            raise BenchmarkError(f"No alert was queued, so that work went unmeasured: {tally}")
        return (
            f"{tally} {alerts / stored:.1%} queued an alert, and {watched / stored:.0%} were "
            f"watched. Its process held at most {self._megabytes:.0f} MB at the end of a run."
        )

    def _count(self, query: str) -> int:
        with self._database.connect() as connection:
            return connection.exec_driver_sql(query).scalar_one()
