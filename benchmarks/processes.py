"""What Linux says about running processes."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal


def megabytes(pid: int, which: Literal["VmRSS", "VmHWM"] = "VmRSS") -> float:
    """Resident now, or at its peak. Nothing for a process that has ended."""
    found = re.search(rf"{which}:\s*(\d+)", _read(pid, "status"))
    return int(found[1]) * 1024 / 1e6 if found else 0


def parent(pid: int) -> int:
    return sum(map(int, _statistics(pid)[1:2]))


def children(pid: int) -> list[int]:
    everyone = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [other for other in everyone if parent(other) == pid]


def cpu_seconds(pid: int) -> float:
    """Its own and its descendants', living or ended."""
    own = sum(map(int, _statistics(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, children(pid)))


def _statistics(pid: int) -> list[str]:
    """The fields of proc_pid_stat(5) that follow the name."""
    return _read(pid, "stat").rpartition(")")[2].split()


def _read(pid: int, name: str) -> str:
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""
