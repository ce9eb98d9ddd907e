"""Load from wrk, on a core of its own."""

import json
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import servers

LOAD_CORE = 1
SCRIPT = Path(__file__).with_suffix(".lua")

# Wherever a body holds one of these, each request has a new value in its place.
FRESH_ID = "@ID@"
NEXT_ID = "@NEXT@"
NOW = "@NOW@"


@dataclass(frozen=True)
class Result:
    acknowledged: int
    """Answers with status 200 and all their probabilities."""
    bad: int
    """Every other answer, and requests lost to a socket error or a timeout."""
    seconds: float
    p50_ms: float
    p99_ms: float
    longest_ms: float

    @property
    def per_second(self) -> float:
        return self.acknowledged / self.seconds


def post(
    url: str,
    bodies: Sequence[object],
    *,
    connections: int,
    seconds: int,
    key: str | None = None,
    field: str = "late_probability",
    probabilities: int = 1,
) -> Result:
    """Post the bodies in turn, as JSON. A good answer has so many `probabilities` under `field`."""
    options = [
        "--threads=1",
        f"--connections={connections}",
        f"--duration={seconds}s",
        # wrk leaves slower answers out of its percentiles.
        f"--timeout={seconds + 1}s",
        f"--script={SCRIPT}",
        "--header=Content-Type: application/json",
        *([f"--header=Authorization: Bearer {key}"] if key else []),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "bodies.jsonl")
        file.write_text("\n".join(json.dumps(body) for body in bodies))
        command = ["wrk", *options, url, "--", file, field, probabilities, secrets.randbits(52)]
        output = servers.run(servers.pinned(LOAD_CORE, command), folder=file.parent, env={})
    return Result(**json.loads(output.splitlines()[-1]))
