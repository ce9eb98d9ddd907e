"""What the checkout benchmark asks of a server, and how it asks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from benchmarks import wrk
from benchmarks.olist import Row
from benchmarks.servers import Server

BATCH_SIZE = 1_000


@dataclass(frozen=True)
class Load:
    connections: int
    batch: bool = False
    dry_run: bool = False

    @property
    def orders_per_request(self) -> int:
        return BATCH_SIZE if self.batch else 1

    def __str__(self) -> str:
        if self.batch:
            return f"/predict/batch of {BATCH_SIZE:,}, {'dry run' if self.dry_run else 'stored'}"
        return f"/predict, {self.connections} connection{'s' if self.connections > 1 else ''}"


class Contestant(ABC):
    name: str
    ready_path: str
    key: str | None = None
    probability_field = "late_probability"

    @abstractmethod
    def serve(self) -> AbstractContextManager[Server]:
        """A running server, fit to be timed."""

    def path(self, load: Load) -> str | None:
        """Where this load goes; None if the server has nothing like it."""
        return "/predict/batch" if load.batch else "/predict"

    def wrap(self, order: Row) -> object:
        """The body that asks about one order."""
        return order

    def bodies(self, load: Load, orders: Sequence[Row]) -> list[object]:
        if not load.batch:
            return [self.wrap(order) for order in orders]
        starts = range(0, len(orders), BATCH_SIZE)
        return [{"orders": orders[start : start + BATCH_SIZE]} for start in starts]

    def measure(
        self, server: Server, load: Load, orders: Sequence[Row], seconds: int
    ) -> wrk.Result:
        result = wrk.post(
            f"{server.url}{self.path(load)}",
            self.bodies(load, orders),
            connections=load.connections,
            seconds=seconds,
            key=self.key,
            field=self.probability_field,
            probabilities=load.orders_per_request,
        )
        # This queues behind the requests that wrk abandoned, so the next run does not pay for them.
        with server.client() as client:
            client.get(self.ready_path).raise_for_status()
        return result
