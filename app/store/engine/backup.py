"""A consistent copy of a database that is in use."""

import os
import shutil
import subprocess
from pathlib import Path

from app.errors import BadInput, Unavailable
from app.store.engine.database import Database


def copy_into(database: Database, folder: Path) -> None:
    if database.is_sqlite:
        with database.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(folder / "latecall.db"),))
        return
    if not shutil.which("pg_dump"):
        raise BadInput("Backing up PostgreSQL needs pg_dump. Install PostgreSQL's client programs.")
    # The password goes by the environment, where other users cannot read it.
    url = database.url._replace(drivername="postgresql", password=None).render_as_string()
    password = {"PGPASSWORD": str(database.url.password)} if database.url.password else {}
    dumped = subprocess.run(
        ["pg_dump", "--format=custom", "--no-owner", "--file", folder / "latecall.dump", url],
        env=os.environ | password,
        capture_output=True,
        text=True,
    )
    if dumped.returncode:
        raise Unavailable(dumped.stderr.strip())
