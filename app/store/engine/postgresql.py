"""PostgreSQL's connections, and the lock that makes it take one writer at a time."""

import time
from typing import Any

from sqlalchemy import URL, Connection, Engine, event, exc
from sqlalchemy.pool import ConnectionPoolEntry

# SQLSTATE codes.
READ_ONLY, LOCK_TIMED_OUT = "25006", "55P03"

_WRITE_LOCK = int.from_bytes(b"latecall")
_TRUSTED_IDLE_SECONDS = 0.5


def connect_args(url: URL, patience: int, *, writer: bool) -> dict[str, Any]:
    waits = {"connect_timeout": patience, "tcp_user_timeout": 10_000}
    if not writer:
        # A transaction would add two round trips. A prepared plan would suit only some periods.
        return waits | {"autocommit": True, "prepare_threshold": None}
    # A replica that freezes in a transaction must not keep the write lock from the others.
    limits = f"-c lock_timeout={patience}s -c idle_in_transaction_session_timeout=20s"
    return waits | {"options": f"{url.query.get('options', '')} {limits}"}


def configure(engine: Engine, *, writer: bool) -> None:
    if not writer:
        event.listen(engine, "before_cursor_execute", _ask_for_binary_rows)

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


def begin(connection: Connection) -> None:
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")


def _ask_for_binary_rows(connection: Connection, cursor: Any, *_: object) -> None:
    """Writing numbers as text and reading them back took a fifth of a report's time."""
    cursor.format = connection.dialect.loaded_dbapi.pq.Format.BINARY
