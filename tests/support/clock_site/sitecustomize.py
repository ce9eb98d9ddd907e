"""Python imports this at the start of every process that has this folder on its PYTHONPATH."""

import os
import time
from pathlib import Path


def follower(file, real_time_ns=time.time_ns):
    """A replacement for `time.time_ns` that obeys the file which `Clock` writes."""

    def time_ns():
        mode, microseconds = Path(file).read_text().split()
        return int(microseconds) * 1000 + (0 if mode == "frozen" else real_time_ns())

    return time_ns


if "TEST_CLOCK_FILE" in os.environ:
    time.time_ns = follower(os.environ["TEST_CLOCK_FILE"])
