"""SQLite's connections, its write lock and its write-ahead log."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, Engine, event, exc, make_url

from app.errors import LatecallError
from app.store.engine import failures
from app.store.engine.pools import KeptConnection, pool

# Each order changes a page of the index on ids, and checkout waits while the log is copied back.
# So pages are small, and are copied a few at a time.
_PAGE_BYTES = 2048
_ROWS_A_CHECKPOINT, _COMMITS_A_CHECKPOINT = 300, 16
_LOG_LIMIT = f"PRAGMA journal_size_limit = {32 * 2**20};"
# On macOS, a plain fsync leaves the data in the drive's cache. Other systems ignore fullfsync.
_DURABLE = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
_WRITER = (
    f"{_DURABLE} PRAGMA secure_delete = ON; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
    f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA wal_autocheckpoint = 0; {_LOG_LIMIT}"
    "PRAGMA busy_timeout = 1;"
)


class SQLite:
    def __init__(self, url: str, patience: int) -> None:
        try:
            given = make_url(url)
        except (exc.ArgumentError, ValueError):
            given = make_url("sqlite://")
        if given.drivername != "sqlite" or given.database in (None, "", ":memory:"):
            raise ValueError("must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME")
        self._path = Path(str(given.database)).absolute()
        self.name = str(self._path)
        self._url = given.set(database=self.name)
        self._patience = patience
        # Any connection that is the last to close does a checkpoint, so all have to be durable.
        self.readers = self._pool(_DURABLE, size=4, most=16)
        self.writer = KeptConnection(self._pool(_WRITER, size=1, most=1), patience)
        # Checkpoints have their own connection, so that they never wait for the readers' pool.
        self._copier = self._pool(_DURABLE, size=1, most=1)

    @property
    def is_missing(self) -> bool:
        return not self._path.exists()

    def begin(self, connection: Connection, *, may_be_slow: bool = False) -> None:
        _lock(connection, self._patience)

    def after_commit(self, connection: Connection) -> None:
        """The commit stands whatever happens here. If a checkpoint fails, the next tries again."""
        info, rows = connection.info, _driver(connection).total_changes
        info["commits"] = commits = info.get("commits", 0) + 1
        if commits >= _COMMITS_A_CHECKPOINT or rows - info.get("copied", 0) >= _ROWS_A_CHECKPOINT:
            with suppress(sqlite3.OperationalError):
                self._checkpoint(connection, patience=0)
                info.update(commits=0, copied=rows)

    def write_no_change(self, connection: Connection) -> None:
        """SQLite skips an UPDATE that changes nothing, but always writes this."""
        _driver(connection).execute("PRAGMA user_version = 0")

    def forget_old_pages(self) -> None:
        """The first write after a checkpoint starts the log again, and cuts it to its limit.

        If a reader is still using the log, later writes overwrite it.
        """
        with self.writer.connect() as connection:
            self._checkpoint(connection, self._patience)
            driver = _driver(connection)
            driver.execute("PRAGMA journal_size_limit = 0")
            try:
                self.begin(connection)
                self.write_no_change(connection)
                connection.commit()
            finally:
                driver.execute(_LOG_LIMIT)

    def copy_into(self, folder: Path) -> None:
        with self.readers.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(folder / "latecall.db"),))

    def close(self) -> None:
        for engine in (self.readers, self._copier, self.writer):
            engine.dispose()

    def failure(self, error: BaseException) -> LatecallError | None:
        match _code(error):
            case sqlite3.SQLITE_BUSY:
                return failures.passing(error, failures.Locked)
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR | sqlite3.SQLITE_PROTOCOL:
                return failures.passing(error)
            # It is also what a process gets when it has too many open files.
            case sqlite3.SQLITE_CANTOPEN if os.access(self._path.parent, os.W_OK):
                return failures.passing(error)
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                return failures.lasting(
                    error, f"The folder of {self.name} must exist, and both must be writable."
                )
            case sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_CORRUPT:
                return failures.lasting(error, "Check LATECALL_DATABASE_URL, or restore a backup.")
        return None

    def _checkpoint(self, connection: Connection, patience: float) -> None:
        """Copy the log back through a second connection, while this one holds the write lock.

        Before 3.51.3, SQLite can lose commits if a checkpoint starts as another process writes (the
        "WAL-reset bug"), and none of its own ways to checkpoint rules that out.
        """
        try:
            _lock(connection, patience)
            with closing(self._copier.raw_connection()) as copier:
                copier.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            connection.rollback()

    def _pool(self, pragmas: str, *, size: int, most: int) -> Engine:
        options = {"isolation_level": None, "timeout": self._patience, "cached_statements": 256}
        engine = pool(
            self._url, size=size, most=most, patience=self._patience, connect_args=options
        )
        event.listen(engine, "do_connect", self._create_private)
        event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
        return engine

    def _create_private(self, *_: object) -> None:
        # Never opened if it exists: closing a file drops every lock that this process has on it.
        if self.is_missing and os.access(self._path.parent, os.W_OK):
            self._path.touch(mode=0o600)


def _lock(connection: Connection, patience: float) -> None:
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
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise


def _code(error: BaseException) -> int:
    """SQLite's primary result code, or 0 for an error that is not SQLite's."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
