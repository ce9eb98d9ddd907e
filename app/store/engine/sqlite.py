"""SQLite's connections, its write lock and its write-ahead log."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from sqlalchemy import Connection, Engine, event

# Each order dirties a page of the index on ids, and checkout stands still while the log is copied
# back. So pages are small, and are copied a few at a time.
_PAGE_BYTES = 2048
_ROWS_A_CHECKPOINT, _COMMITS_A_CHECKPOINT = 300, 16
_LOG_LIMIT = f"PRAGMA journal_size_limit = {32 * 2**20}"


def connect_args(patience: float) -> dict[str, Any]:
    return {"isolation_level": None, "timeout": patience, "cached_statements": 256}


def configure(engine: Engine, *, writer: bool) -> None:
    @event.listens_for(engine, "do_connect")
    def create_private(*_: object) -> None:
        path = Path(str(engine.url.database))
        # Never opened if it exists: closing a file drops every lock that this process has on it.
        if not path.exists() and os.access(path.parent, os.W_OK):
            path.touch(mode=0o600)

    @event.listens_for(engine, "connect")
    def set_up(connection: sqlite3.Connection, _: object) -> None:
        if writer:
            connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                "PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
                f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA wal_autocheckpoint = 0;"
                f"{_LOG_LIMIT}; PRAGMA busy_timeout = 1;"
            )


def begin(connection: Connection, patience: float) -> None:
    """Ask for the lock each millisecond: SQLite's own back-off misses the gaps in an import."""
    deadline, driver = time.monotonic() + patience, _driver(connection)
    connection.begin()
    while True:
        try:
            if not connection.info.get("wal"):
                driver.execute("PRAGMA journal_mode = WAL").fetchall()
                connection.info["wal"] = True
            driver.execute("BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise


def checkpoint_if_due(connection: Connection, copiers: Engine) -> None:
    """After a commit, which stands whatever happens here. If this fails, the next tries again."""
    info, rows = connection.info, _driver(connection).total_changes
    info["commits"] = commits = info.get("commits", 0) + 1
    if commits >= _COMMITS_A_CHECKPOINT or rows - info.get("copied", 0) >= _ROWS_A_CHECKPOINT:
        with suppress(sqlite3.OperationalError):
            _checkpoint(connection, copiers, patience=0)
            info.update(commits=0, copied=rows)


def empty_log(connection: Connection, copiers: Engine, patience: float) -> None:
    """The first write after a checkpoint starts the log again, and cuts it to its limit."""
    _checkpoint(connection, copiers, patience)
    driver = _driver(connection)
    driver.execute("PRAGMA journal_size_limit = 0")
    try:
        begin(connection, patience)
        driver.execute("PRAGMA user_version = 0")
        connection.commit()
    finally:
        driver.execute(_LOG_LIMIT)


def _checkpoint(connection: Connection, copiers: Engine, patience: float) -> None:
    """Copy the log back through a second connection, while this one holds the write lock.

    Before 3.51.3, SQLite can lose commits if a checkpoint starts as another process writes (the
    "WAL-reset bug"), and none of its own ways to checkpoint rules that out.
    """
    try:
        begin(connection, patience)
        with closing(copiers.raw_connection()) as copier:
            copier.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    finally:
        connection.rollback()


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
