"""A PostgreSQL server of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from secrets import token_hex

import psycopg

from tests.support.installations import free_port


def programs():
    """The folder that holds initdb, or None. Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = debian[-1] if debian else shutil.which("initdb")
    return found and Path(found).parent


class PostgreSQL:
    def __init__(self, *, fsync=True):
        """Without `fsync` it is quicker, and loses data only if the whole machine fails."""
        self._fsync = fsync
        self.folder = Path(tempfile.mkdtemp(prefix="latecall-postgresql-"))
        self.port = free_port()
        self._url = f"postgresql://latecall@127.0.0.1:{self.port}"
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=latecall", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c max_connections=300"
        options += f" -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def new_database(self, disk=None):
        """Its tables go in the folder `disk`, if one is given."""
        name, tablespace = f"test_{token_hex(4)}", "DEFAULT"
        if disk:
            (place := disk / name).mkdir()
            if self.user:
                shutil.chown(place, self.user)
            self.sql(f"CREATE TABLESPACE {name} LOCATION '{place}'")
            tablespace = name
        self.sql(f"CREATE DATABASE {name} TABLESPACE {tablespace}")
        return f"{self._url}/{name}"

    def sql(self, *statements):
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def _run(self, program, *arguments):
        subprocess.run(
            [programs() / program, "--pgdata", self.folder / "data", *arguments],
            user=self.user,
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
