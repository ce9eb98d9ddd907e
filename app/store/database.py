"""Connections and transactions, alike on SQLite and PostgreSQL.

On both, one transaction writes at a time across all processes. So a write may read, decide in
Python and store, and rows become visible in the order of their ids, which cursors rely on.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url
from sqlalchemy.pool import ConnectionPoolEntry

from app.errors import BadInput, Unavailable

PATIENCE_SECONDS = 3
_WRITE_LOCK = int.from_bytes(b"latecall")
# PostgreSQL's SQLSTATE codes.
_READ_ONLY, _LOCK_TIMED_OUT = "25006", "55P03"
_TRUSTED_IDLE_SECONDS = 0.5


class Locked(Unavailable):
    """Another process has held the write lock for longer than we wait."""


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        connect = _sqlite_engine if self.is_sqlite else _postgresql_engine
        self._readers = connect(self.url, writer=False)
        self._writer = connect(self.url, writer=True)
        driver = self._writer.dialect.loaded_dbapi
        self._failures: tuple[type[Exception], ...] = (
            exc.OperationalError,
            exc.TimeoutError,
            driver.OperationalError,
        )

    @property
    def is_missing(self) -> bool:
        return self.is_sqlite and not Path(str(self.url.database)).exists()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connection(self._readers) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Everything or nothing, and on disk by the time that the block ends."""
        with self._connection(self._writer) as connection:
            if self.is_sqlite:
                _begin_immediate(connection)
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            yield connection
            connection.commit()

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.connect() as connection:
                yield connection
        except Exception as error:
            original = getattr(error, "orig", error)
            code, cause = getattr(original, "sqlstate", None), str(original).partition("\n")[0]
            if code == _READ_ONLY:
                # After a failover, only a new connection finds the server that takes writes.
                engine.dispose()
            elif not isinstance(error, self._failures) and not _is_broken(error):
                raise
            is_locked = code == _LOCK_TIMED_OUT or cause == "database is locked"
            raise (Locked if is_locked else Unavailable)(
                f"The database cannot be used at the moment ({cause}). Try again shortly."
            ) from error


def run(connection: Connection, statement: str, parameters: tuple[Any, ...] = ()) -> Any:
    """For checkout's statements, which take SQLite less time than SQLAlchemy would add to them."""
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.execute(statement, parameters)
    return connection.exec_driver_sql(statement, parameters)


def _is_broken(error: Exception) -> bool:
    """The connection is gone, or the file is no database: no fault of the statement's."""
    is_gone = isinstance(error, exc.DBAPIError) and error.connection_invalidated
    return is_gone or type(getattr(error, "orig", error)) is sqlite3.DatabaseError


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(str(url.database)).absolute()))
    raise BadInput.at(
        "LATECALL_DATABASE_URL", "must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    )


def _engine(url: URL, *, writer: bool, **options: Any) -> Engine:
    return create_engine(
        url,
        pool_size=1 if writer else 4,
        max_overflow=0 if writer else 12,
        pool_timeout=PATIENCE_SECONDS,
        # Parameters hold contact details, and errors reach the log.
        hide_parameters=True,
        **options,
    )


def _sqlite_engine(url: URL, *, writer: bool) -> Engine:
    engine = _engine(
        url,
        writer=writer,
        connect_args={
            "isolation_level": None,
            "timeout": PATIENCE_SECONDS,
            "cached_statements": 256,
        },
    )

    @event.listens_for(engine, "do_connect")
    def create_private(*_: object) -> None:
        path = Path(str(url.database))
        # Never opened if it exists: closing a file drops every lock that this process has on it.
        if not path.exists() and os.access(path.parent, os.W_OK):
            path.touch(mode=0o600)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        if writer:
            connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                "PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
                # Each order dirties a page of the index on ids, and checkout stands still while
                # the log is copied back. So pages are small, and are copied a few at a time.
                "PRAGMA page_size = 2048; PRAGMA wal_autocheckpoint = 400;"
                "PRAGMA journal_size_limit = 33554432; PRAGMA busy_timeout = 1;"
            )

    return engine


def _postgresql_engine(url: URL, *, writer: bool) -> Engine:
    # A replica that freezes in a transaction must not keep the write lock from the others.
    limits = f"-c lock_timeout={PATIENCE_SECONDS}s -c idle_in_transaction_session_timeout=20s"
    options = f"{url.query.get('options', '')} {limits if writer else ''}"
    patience = {"connect_timeout": PATIENCE_SECONDS, "tcp_user_timeout": 10_000}
    engine = _engine(url, writer=writer, connect_args={"options": options, **patience})

    @event.listens_for(engine, "checkout")
    def ping_after_a_rest(connection: Any, record: ConnectionPoolEntry, _: object) -> None:
        """The server may have restarted. `pool_pre_ping` would cost every order a round trip."""
        now = time.monotonic()
        last_used, record.info["used"] = record.info.get("used", now), now
        if now - last_used > _TRUSTED_IDLE_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise exc.InvalidatePoolError from error

    return engine


def _begin_immediate(connection: Connection) -> None:
    """Ask for the lock each millisecond: SQLite's own back-off misses the gaps in an import."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    connection.begin()
    while True:
        try:
            if not connection.info.get("wal"):
                run(connection, "PRAGMA journal_mode = WAL").fetchall()
                connection.info["wal"] = True
            run(connection, "BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
