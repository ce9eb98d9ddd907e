import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support import postgresql


class Disk:
    """A small file system of a test's own."""

    def __init__(self, path):
        self.path = path

    @contextmanager
    def full(self):
        ballast = self.path / "ballast"
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            for _ in range(shutil.disk_usage(self.path).total // 4096):
                file.write(bytes(4096))
        try:
            yield
        finally:
            ballast.unlink()


@pytest.fixture
def disk():
    with TemporaryDirectory(prefix="latecall-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("this user may not mount a file system")
        try:
            yield Disk(Path(folder))
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def own_postgresql(require):
    """A server that the test may stop or spoil."""
    require(postgresql.programs(), "PostgreSQL")
    with postgresql.PostgreSQL(fsync=False) as server:
        yield server
