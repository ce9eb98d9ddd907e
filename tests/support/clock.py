"""A wall clock that a test controls, in its own process and in the processes that it starts.

It replaces `time.time_ns`, which `app.domain.times.now` reads. Timers and time-outs use the
monotonic clock, so they keep their real pace.
"""

import os
import time
from pathlib import Path

from tests.support.clock_site import sitecustomize

_real_time_ns = time.time_ns


class Clock:
    """Times are instants, and durations are microseconds, as in `app.domain.times`."""

    def __init__(self, file):
        self._file = file
        self.time_ns = sitecustomize.follower(file)
        self.offset(0)

    def govern(self, business):
        """Servers and commands that the business starts from now on follow this clock."""
        paths = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
        business.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        business.env["TEST_CLOCK_FILE"] = str(self._file)
        return business

    def now(self):
        return self.time_ns() // 1000

    def freeze(self, at=None):
        self._write("frozen", self.now() if at is None else at)

    def run_from(self, at):
        self.offset(at - _real_time_ns() // 1000)

    def offset(self, from_real_time):
        """Run this far ahead of the real clock. Zero returns to the real time."""
        self._write("running", from_real_time)

    def advance(self, by):
        """A frozen clock stays frozen, and a running one keeps running."""
        mode, microseconds = self._file.read_text().split()
        self._write(mode, int(microseconds) + by)

    def _write(self, mode, microseconds):
        # A rename is atomic, so no process reads half of a value.
        (draft := self._file.with_suffix(".draft")).write_text(f"{mode} {round(microseconds)}")
        draft.replace(self._file)
