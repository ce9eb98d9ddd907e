"""Connections and transactions, alike on SQLite and PostgreSQL.

On both, one transaction writes at a time across all processes. So a write may read, decide in
Python and store, and rows become visible in the order of their ids, which cursors rely on.
"""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, cast

from sqlalchemy import Connection, Engine, exc

from app.errors import BadInput, LatecallError
from app.store.engine import failures
from app.store.engine.pools import KeptConnection
from app.store.engine.sqlite import SQLite

PATIENCE_SECONDS = 3
"""How long we wait for the write lock, for a connection, or for a sign of life."""

_POSTGRESQL_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")
# For this long, what happened to real work answers a health check in place of a trial write.
_RECENT_SECONDS = 2


class Backend(Protocol):
    """What differs between the two databases."""

    name: str
    readers: Engine

    @property
    def writer(self) -> Engine | KeptConnection: ...
    @property
    def is_missing(self) -> bool: ...
    def begin(self, connection: Connection, *, may_be_slow: bool) -> None: ...
    def after_commit(self, connection: Connection) -> None: ...
    def write_no_change(self, connection: Connection) -> None: ...
    def forget_old_pages(self) -> None: ...
    def copy_into(self, folder: Path) -> None: ...
    def close(self) -> None: ...
    def failure(self, error: BaseException) -> LatecallError | None:
        """Our name for the driver's error, or None if the statement is at fault."""


class Database:
    def __init__(self, url: str) -> None:
        self._backend = _backend(url)
        self.name = self._backend.name
        self.is_sqlite = isinstance(self._backend, SQLite)
        self._latest: tuple[float, LatecallError | None] = (-_RECENT_SECONDS, None)
        """The time of the latest commit or failure, and that failure."""

    @property
    def is_missing(self) -> bool:
        return self._backend.is_missing

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._naming_failures(), self._backend.readers.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, may_be_slow: bool = False) -> Iterator[Connection]:
        """Everything or nothing, and on disk by the time that the block ends.

        On PostgreSQL each statement has a time limit, unless it `may_be_slow`, as a migration's.
        """
        with self._naming_failures(), self._backend.writer.connect() as connection:
            self._backend.begin(connection, may_be_slow=may_be_slow)
            yield connection
            connection.commit()
            self._latest = (time.monotonic(), None)
            self._backend.after_commit(connection)

    def require_writable(self) -> None:
        """Raises what a write would raise now. A busy process needs no trial write to know."""
        at, failure = self._latest
        if time.monotonic() - at > _RECENT_SECONDS:
            with self.write() as connection:
                self._backend.write_no_change(connection)
        elif failure:
            raise type(failure)(failure.detail)

    def forget_old_pages(self) -> None:
        """Empty SQLite's log, which still holds erased text."""
        with self._naming_failures():
            self._backend.forget_old_pages()

    def copy_into(self, folder: Path) -> None:
        """A consistent copy, made while the database is in use."""
        with self._naming_failures():
            self._backend.copy_into(folder)

    def close(self) -> None:
        self._backend.close()

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            original = getattr(error, "orig", None) or error
            is_gone = isinstance(error, exc.DBAPIError) and error.connection_invalidated
            if is_gone or isinstance(error, exc.TimeoutError):
                failure: LatecallError | None = failures.passing(original)
            else:
                failure = self._backend.failure(original)
            if failure is None:
                raise
            self._latest = (time.monotonic(), type(failure)(failure.detail))
            raise failure from error


def run(connection: Connection, statement: str, parameters: tuple[Any, ...] = ()) -> Any:
    """For checkout's small statements.

    They take SQLite less time than SQLAlchemy would add, and PostgreSQL has to answer them at once.
    """
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.execute(statement, parameters)
    with cast(Any, driver).waiting_at_most(PATIENCE_SECONDS):
        return connection.exec_driver_sql(statement, parameters)


def _backend(url: str) -> Backend:
    with BadInput.naming("LATECALL_DATABASE_URL"):
        if scheme := _POSTGRESQL_SCHEME.match(url):
            # The driver takes a tenth of a second to import.
            from app.store.engine.postgresql import PostgreSQL

            return PostgreSQL(f"postgresql://{url[scheme.end() :]}", PATIENCE_SECONDS)
        return SQLite(url, PATIENCE_SECONDS)
