"""Running the command line in the test's own process, which saves the time of its imports."""

import gc
import io
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

from app import cli


def run_here(words, *, cwd, env):
    """Returns what `subprocess.run` would. An error that would print a traceback is raised."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    status, thresholds = 0, gc.get_threshold()
    with (
        chdir(cwd),
        patch.dict(os.environ, env),
        patch("sys.argv", words),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.run()
        except SystemExit as end:
            status = end.code or 0
        finally:
            gc.set_threshold(*thresholds)
    return CompletedProcess(
        words, status, *(each.buffer.getvalue().decode() for each in (out, err))
    )
