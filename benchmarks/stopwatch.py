"""The time and the peak memory of a command."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks import processes
from benchmarks.figures import expect
from benchmarks.servers import Deployment


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def run(deployment: Deployment, *arguments: str | int | Path) -> Run:
    words = [str(word) for word in (deployment.program, *arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, megabytes = time.perf_counter(), 0.0
        process = subprocess.Popen(
            words,
            cwd=deployment.folder,
            env=os.environ | deployment.env,
            stdout=output,
            stderr=errors,
        )
        # Watched, because the peak that `wait4` reports is at least this process's own size.
        while process.poll() is None:
            megabytes = max(megabytes, processes.megabytes(process.pid, "VmHWM"))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.01)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        expect(process.returncode == 0, f"`{' '.join(words)}` failed:\n{errors.read()}")
        return Run(seconds, megabytes, output.read())
