"""What Prometheus reads. Counts are summed over workers; the rest is read from the database."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app.domain import times
from app.domain.alerts import IN_QUEUE
from app.errors import LatecallError
from app.services.shared.installation import Installation
from app.store import alerts, state, watches, webhooks

_OWN = CollectorRegistry()

REQUESTS = Histogram(
    "latecall_request_seconds",
    "Requests, and the time taken to answer them",
    ["method", "route", "status"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10),
    registry=_OWN,
)
DECISIONS = Counter("latecall_decisions", "Decisions stored", registry=_OWN)
ALERTS = Counter("latecall_alerts", "Alerts raised", registry=_OWN)


def exposition(installation: Installation) -> bytes:
    registry = CollectorRegistry()
    shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    registry.register(MultiProcessCollector(None) if shared else _OWN)  # type: ignore[no-untyped-call]
    registry.register(_Stored(installation))
    return generate_latest(registry)


class _Stored(Collector):
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def collect(self) -> Iterator[Metric]:
        gauges: list[Metric] = []
        with suppress(LatecallError):
            self._installation.database.require_writable()
            gauges = list(self._read())
        yield GaugeMetricFamily("latecall_database_up", "The database takes writes", bool(gauges))
        yield from gauges

    def _read(self) -> Iterator[Metric]:
        current, now = self._installation.state, times.now()
        with self._installation.database.read() as connection:
            queue = alerts.queue_depth(connection)
            backlog = sum(webhooks.backlog(connection).values())
            due_since = watches.earliest_due(connection, now) or now
            health = state.read(connection).health
        depths = {status: queue.get(status, (0, now))[0] for status in IN_QUEUE}
        yield _by("status", depths, "latecall_queue_depth", "Alerts in the queue")
        opens = hours.next_shift(now).opens if (hours := current.policy.hours) else 0
        age = max(now - max(queue.get("open", (0, now))[1], opens), 0) / times.SECOND
        yield GaugeMetricFamily("latecall_queue_age_seconds", "Longest wait of a due call", age)
        behind = (now - due_since) / times.SECOND
        yield GaugeMetricFamily(
            "latecall_watcher_lag_seconds", "Age of the oldest due look", behind
        )
        yield GaugeMetricFamily("latecall_outbox_backlog", "Webhook messages not yet sent", backlog)
        if current.watermark is not None:
            lag = max(now - current.watermark, 0) / times.SECOND
            yield GaugeMetricFamily("latecall_outcome_lag_seconds", "Age of the watermark", lag)
        active = {current.model_version: 1} if current.model_version else {}
        yield _by("version", active, "latecall_model_info", "The active model")
        states = {name: int(name == health) for name in ("ok", "warning", "failing")}
        yield _by("state", states, "latecall_health", "The monitor's last verdict")


def _by(label: str, values: dict[Any, int], name: str, meaning: str) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for labelled, value in values.items():
        gauge.add_metric([labelled], value)
    return gauge
