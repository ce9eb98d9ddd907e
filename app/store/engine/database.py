"""Connections and transactions, alike on SQLite and PostgreSQL.

On both, one transaction writes at a time across all processes. So a write may read, decide in
Python and store, and rows become visible in the order of their ids, which cursors rely on.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, exc, make_url

from app.errors import BadInput, Unavailable
from app.store.engine import postgresql, sqlite

PATIENCE_SECONDS = 3


class Locked(Unavailable):
    """Another process has held the write lock for longer than we wait."""


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._readers = self._engine(writer=False)
        self._writer = self._engine(writer=True)
        # Apart from the readers, so that SQLite's checkpoints never wait for a connection.
        self._copiers = self._engine(writer=False)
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
                sqlite.begin(connection, PATIENCE_SECONDS)
            else:
                postgresql.begin(connection)
            yield connection
            connection.commit()
            if self.is_sqlite:
                sqlite.checkpoint_if_due(connection, self._copiers)

    def forget_old_pages(self) -> None:
        """Empty SQLite's log, where erased text lingers. If it is in use, later writes cover it."""
        if self.is_sqlite:
            with self._connection(self._writer) as connection:
                sqlite.empty_log(connection, self._copiers, PATIENCE_SECONDS)

    def close(self) -> None:
        for engine in (self._readers, self._copiers, self._writer):
            engine.dispose()

    def _engine(self, *, writer: bool) -> Engine:
        engine = create_engine(
            self.url,
            pool_size=1 if writer else 4,
            max_overflow=0 if writer else 12,
            pool_timeout=PATIENCE_SECONDS,
            # Parameters hold contact details, and errors reach the log.
            hide_parameters=True,
            connect_args=sqlite.connect_args(PATIENCE_SECONDS)
            if self.is_sqlite
            else postgresql.connect_args(self.url, PATIENCE_SECONDS, writer=writer),
        )
        if self.is_sqlite:
            sqlite.configure(engine, writer=writer)
        else:
            postgresql.configure(engine, writer=writer)
        return engine

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.connect() as connection:
                yield connection
        except Exception as error:
            original = getattr(error, "orig", error)
            code, cause = getattr(original, "sqlstate", None), str(original).partition("\n")[0]
            if code == postgresql.READ_ONLY:
                # After a failover, only a new connection finds the server that takes writes.
                engine.dispose()
            elif not isinstance(error, self._failures) and not _is_broken(error):
                raise
            is_locked = code == postgresql.LOCK_TIMED_OUT or cause == "database is locked"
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
