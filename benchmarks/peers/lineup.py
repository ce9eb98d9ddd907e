"""How each peer is started and spoken to."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import servers
from benchmarks.contestant import Contestant, Load
from benchmarks.olist import Row
from benchmarks.peers.booster import Booster
from benchmarks.peers.environments import programs
from benchmarks.peers.order import Order
from benchmarks.servers import HOST, BenchmarkError, Command, Server, free_port

HERE = Path(__file__).parent
ENV = {
    "PYTHONPATH": str(HERE.parents[1]),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Both report usage to their makers unless told not to.
    "ORT_DISABLE_TELEMETRY": "1",
    "BENTOML_DO_NOT_TRACK": "true",
}
# ONNX Runtime sums the trees in single precision.
TOLERANCE = 1e-5


def train(folder: Path, labelled_orders: Sequence[Row]) -> None:
    command = [programs("fastapi") / "python", "-m", "benchmarks.peers.train"]
    servers.run(command, folder=folder, env=ENV, stdin=json.dumps(labelled_orders))


class Peer(Contestant):
    """Serves the model in `folder`, and must score `probes` as its booster does to be timed."""

    def __init__(self, folder: Path, probes: Sequence[Row]) -> None:
        self._folder = folder
        self._probes = probes

    @abstractmethod
    def launch(self, port: int) -> tuple[Command, dict[str, str]]:
        """The command that serves on this port, and the variables that it needs."""

    def path(self, load: Load) -> str | None:
        # A peer stores nothing, so its one batch figure stands beside both of latecall's.
        return None if load.batch and not load.dry_run else super().path(load)

    @contextmanager
    def serve(self) -> Iterator[Server]:
        port = free_port()
        command, env = self.launch(port)
        with servers.serve(
            command, port=port, ready_path=self.ready_path, folder=self._folder, env=ENV | env
        ) as server:
            self._check(server, Load(1))
            self._check(server, Load(1, batch=True, dry_run=True))
            yield server

    def _check(self, server: Server, load: Load) -> None:
        if (path := self.path(load)) is None:
            return
        with server.client() as client:
            bodies = self.bodies(load, self._probes)
            answers = "".join(client.post(path, json=body).text for body in bodies)
        found = re.findall(rf'"{self.probability_field}":[\s\[]*([\d.eE+-]+)', answers)
        served = [float(number) for number in found]
        expected = Booster(self._folder)([Order(**probe) for probe in self._probes])
        if len(served) != len(expected) or not np.allclose(served, expected, atol=TOLERANCE):
            raise BenchmarkError(f"{self.name}'s {path} differs from its model: {answers[:500]}")


class FastAPIPeer(Peer):
    ready_path = "/ready"

    def launch(self, port: int) -> tuple[Command, dict[str, str]]:
        return [
            programs("fastapi") / "uvicorn",
            f"benchmarks.peers.{self.name}_app:app",
            f"--host={HOST}",
            f"--port={port}",
            "--loop=uvloop",
            "--http=httptools",
            "--no-access-log",
            "--no-proxy-headers",
            "--no-server-header",
        ], {}


class Onnx(FastAPIPeer):
    name = "onnx"


class Textbook(FastAPIPeer):
    name = "textbook"


class MLServer(Peer):
    name = "mlserver"
    ready_path = "/v2/models/late/ready"
    probability_field = "data"

    def launch(self, port: int) -> tuple[Command, dict[str, str]]:
        ports = {"MLSERVER_HTTP_PORT": str(port), "MLSERVER_GRPC_PORT": str(free_port())}
        return [programs("mlserver") / "mlserver", "start", HERE / "mlserver_settings"], ports

    def path(self, load: Load) -> str | None:
        return None if load.batch else "/v2/models/late/infer"

    def wrap(self, order: Row) -> object:
        tensor = {"name": "order", "datatype": "BYTES", "shape": [1], "data": [json.dumps(order)]}
        return {"inputs": [tensor]}


class BentoML(Peer):
    name = "bentoml"
    ready_path = "/readyz"

    def launch(self, port: int) -> tuple[Command, dict[str, str]]:
        return [
            programs("bentoml") / "bentoml",
            "serve",
            "benchmarks.peers.bentoml_app:Late",
            f"--host={HOST}",
            f"--port={port}",
        ], {"BENTOML_HOME": str(self._folder / "bentoml_home")}

    def path(self, load: Load) -> str | None:
        return None if load.batch else "/predict"

    def wrap(self, order: Row) -> object:
        return {"orders": [order]}


PEERS = [Onnx, Textbook, MLServer, BentoML]
