"""Killing latecall: a server at random moments, and a command at a chosen one."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from sqlalchemy import Engine, event

from app import cli
from tests.support.traffic import Traffic


def kill_under_load(business, *, kills, seed, after_each=lambda kill: None):
    """Returns the traffic, once it has passed its audit."""
    # A killed server cannot remove its scratch folders.
    business.env["TMPDIR"] = str(business.folder)
    chance, server = random.Random(seed), business.start()
    try:
        with Traffic(server.wait(), watching=True) as traffic:
            for kill in range(1, kills + 1):
                # Most die with every kind of work under way; the rest, while they warm up.
                if kill % 4:
                    traffic.flows()
                # The watcher's process is the last to start, so only some kills wait for it.
                if kill % 4 == 2:
                    traffic.watcher_works()
                time.sleep(chance.uniform(0, 1))
                server.kill()
                server = business.start()
                traffic.server = server.wait()
                after_each(kill)
            traffic.flows()
            traffic.audit()
            return traffic
    finally:
        server.stop()


def kill_command(business, *arguments, at, nth=1):
    """Run a command, which gets SIGKILL at the nth SQL statement or file operation with `at`."""
    done = subprocess.run(
        [sys.executable, "-m", __name__, at, str(nth), *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | business.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == -signal.SIGKILL, f"it never came to {at!r}: {done.stderr}"


def _run_until(moment, nth):
    seen = []

    def witness(action):
        if moment in action:
            seen.append(action)
            if len(seen) == nth:
                os.kill(os.getpid(), signal.SIGKILL)

    def on_file(name, arguments):
        if name in ("open", "os.rename"):
            witness(f"{name} {arguments[0]}")

    sys.addaudithook(on_file)
    event.listen(Engine, "after_cursor_execute", lambda _, __, sql, *___: witness(sql))
    event.listen(Engine, "commit", lambda _: witness("COMMIT"))
    cli.run()


if __name__ == "__main__":
    _run_until(sys.argv.pop(1), int(sys.argv.pop(1)))
