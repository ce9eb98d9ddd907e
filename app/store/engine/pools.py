"""The pools of connections that a process keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, exc


def pool(url: str | URL, *, size: int, most: int, patience: int, **options: Any) -> Engine:
    return create_engine(
        url,
        pool_size=size,
        max_overflow=most - size,
        pool_timeout=patience,
        # Parameters hold contact details, and errors reach the log.
        hide_parameters=True,
        **options,
    )


class KeptConnection:
    """A pool of one connection that stays open, for one thread at a time.

    Taking a connection from SQLAlchemy's pool and giving it back costs more than an insert.
    """

    def __init__(self, engine: Engine, patience: int) -> None:
        self._engine, self._patience = engine, patience
        self._connection: Connection | None = None
        self._in_use = Lock()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        if not self._in_use.acquire(timeout=self._patience):
            raise exc.TimeoutError("another write has taken too long")
        try:
            connection = self._connection = self._connection or self._engine.connect()
            try:
                yield connection
            except BaseException:
                # Whatever went wrong, the next write starts with a connection that was reset.
                self._close()
                raise
        finally:
            self._in_use.release()

    def dispose(self) -> None:
        with self._in_use:
            self._close()
        self._engine.dispose()

    def _close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
