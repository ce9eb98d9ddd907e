"""Putting a finished folder in its place, so that a power cut leaves all of it or none."""

import os
import sys
from pathlib import Path

if sys.platform == "darwin":
    import fcntl


def rename_durably(draft: Path, final: Path) -> None:
    for path in (*draft.rglob("*"), draft):
        _flush(path)
    draft.rename(final)
    _flush(final.parent)


def _flush(path: Path) -> None:
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    on_windows = sys.platform == "win32"
    if on_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        if sys.platform == "darwin":
            # There, fsync leaves the data in the drive's cache.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        else:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
