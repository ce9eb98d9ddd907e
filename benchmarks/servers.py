"""Servers to measure: each on loopback, with all its processes on one core."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from sqlalchemy import NullPool, create_engine, text

from benchmarks import processes

HOST = "127.0.0.1"
SERVER_CORE = 0
ALL_CORES = ",".join(map(str, os.sched_getaffinity(0)))
START_SECONDS = 120
STOP_SECONDS = 30

Command = Sequence[str | int | Path]


class BenchmarkError(Exception):
    """Something went wrong that would make the figures meaningless."""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    log: Path

    def client(self, key: str | None = None) -> httpx.Client:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Ignoring the environment keeps a configured proxy out of the path.
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def resident_megabytes(self) -> float:
        return processes.megabytes(self.pid)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def pinned(cores: int | str, command: Command) -> list[str]:
    return ["taskset", "--cpu-list", str(cores), *map(str, command)]


def run(command: Command, *, folder: Path, env: Mapping[str, str], stdin: str = "") -> str:
    """Run a command to its end, and return its standard output."""
    words = list(map(str, command))
    done = subprocess.run(
        words, cwd=folder, env={**os.environ, **env}, input=stdin, capture_output=True, text=True
    )
    if done.returncode:
        raise BenchmarkError(f"`{' '.join(words)}` failed:\n{done.stderr}")
    return done.stdout


@contextmanager
def serve(
    command: Command,
    *,
    port: int,
    ready_path: str,
    folder: Path,
    env: Mapping[str, str],
    cores: int | str = SERVER_CORE,
) -> Iterator[Server]:
    """Start a command that listens on `port`, and wait until `ready_path` answers 200."""
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".log") as log:
        process = subprocess.Popen(
            pinned(cores, command),
            cwd=folder,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            server = Server(f"http://{HOST}:{port}", process.pid, Path(log.name))
            if not _becomes_ready(server, process, ready_path):
                output = server.log.read_text()[-4000:]
                raise BenchmarkError(f"{command[0]} did not become ready:\n{output}")
            yield server
        finally:
            _stop(process)


def _becomes_ready(server: Server, process: subprocess.Popen[bytes], path: str) -> bool:
    deadline = time.monotonic() + START_SECONDS
    with server.client() as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(path).status_code == 200:
                    return True
            time.sleep(0.02)
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Let the server shut down in order, then end whatever is left of its process group."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Deployment:
    """A latecall of its own in a scratch folder, on SQLite unless given another database."""

    program = Path(sys.executable).with_name("latecall")

    def __init__(self, folder: Path, database_url: str | None = None) -> None:
        self.folder = folder.resolve()
        self.database_url = database_url or f"sqlite:///{self.folder / 'latecall.db'}"
        self.admin_key = secrets.token_urlsafe(32)
        self.env = {
            "LATECALL_DATABASE_URL": self.database_url,
            "LATECALL_MODELS_DIR": str(self.folder / "models"),
            "LATECALL_ADMIN_KEY": self.admin_key,
        }
        self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, *arguments: str | int | Path) -> str:
        return run([self.program, *arguments], folder=self.folder, env=self.env)

    def skip_first_sweep(self) -> None:
        """A new server looks through all stored orders once for personal fields. Ours have none.

        That takes up to some minutes, and would be counted against checkout.
        """
        swept = "UPDATE state SET swept_through = :now, swept_id = (SELECT max(id) FROM orders)"
        with create_engine(self.database_url, poolclass=NullPool).begin() as connection:
            connection.execute(text(swept), {"now": time.time_ns() // 1000})

    def serve(
        self,
        *options: str | int,
        command: str = "serve",
        ready_path: str = "/health/ready",
        cores: int | str = SERVER_CORE,
    ) -> AbstractContextManager[Server]:
        port = free_port()
        words = [self.program, command, "--port", port, *options]
        return serve(
            words, port=port, ready_path=ready_path, folder=self.folder, env=self.env, cores=cores
        )


@contextmanager
def scratch() -> Iterator[Path]:
    # The usual temporary folder is often in memory, where a durable commit costs nothing.
    with tempfile.TemporaryDirectory(prefix="latecall-benchmark-", dir="/var/tmp") as folder:
        yield Path(folder)


def progress(message: str) -> None:
    print(message, file=sys.stderr)
