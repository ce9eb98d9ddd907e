"""The processes of one of our servers, as Linux shows them."""

from contextlib import suppress
from pathlib import Path

import pytest


def spawned_by(server):
    """Its serving processes, if it has several, and the workers that do its heavy work."""
    if not Path("/proc/self/stat").exists():
        pytest.skip("processes are found through /proc")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            _state, _parent, group, *_ = (process / "stat").read_text().rpartition(")")[2].split()
            is_ours = int(group) == server.process.pid
            if is_ours and "spawn_main" in (process / "cmdline").read_text():
                found.append(int(process.name))
    return found
