"""PostgreSQL, and the lock that makes it take one writer at a time.

Nothing here outlasts a transaction: no session setting and no prepared statement. So it also works
behind PgBouncer in transaction mode.
"""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import psycopg
from psycopg import errors
from psycopg.conninfo import make_conninfo
from sqlalchemy import Connection, Engine, event, exc
from sqlalchemy.pool import ConnectionPoolEntry

from app.errors import BadInput, LatecallError, Unavailable
from app.store.engine import failures, libpq
from app.store.engine.pools import pool

WRITE_SECONDS = 20
"""The longest that the holder of the write lock may spend on a statement, or between two."""
READ_SECONDS = 60

_WRITE_LOCK = int.from_bytes(b"latecall")
_TRUSTED_IDLE_SECONDS = 0.5
# The server's own time-out should come first, because it leaves the connection usable.
_MARGIN_SECONDS = 2
# SQLSTATE classes: connection, sign-in, rollback, resources, operator's action, and system error.
_PASSING = ("08", "28", "40", "53", "57", "58")
_GRANT = (
    "latecall's role must own its tables, and be allowed to create more. As an administrator, run "
    "`GRANT ALL ON SCHEMA public TO ROLE`, or `CREATE SCHEMA AUTHORIZATION ROLE`."
)
_ADVICE = {
    errors.InsufficientPrivilege: _GRANT,
    errors.InvalidSchemaName: _GRANT,
    errors.DuplicateTable: (
        "Another application uses that name. Give latecall a database of its own, or a role with a "
        "schema of its own: `CREATE SCHEMA AUTHORIZATION ROLE`."
    ),
}


class PostgreSQL:
    is_missing = False

    def __init__(self, url: str, patience: int) -> None:
        self._parameters = libpq.parameters(url, patience)
        self._patience = patience
        self.name = self._parameters.get("dbname", "The role's default database")
        self.readers = self._pool(size=4, most=16, seconds=READ_SECONDS)
        self.writer = self._pool(size=1, most=1, seconds=WRITE_SECONDS + _MARGIN_SECONDS)
        event.listen(self.readers, "before_cursor_execute", _ask_for_binary_rows)

    def begin(self, connection: Connection, *, may_be_slow: bool) -> None:
        """In one round trip. Only under READ COMMITTED do we see the last holder's changes."""
        driver, seconds = _driver(connection), 0 if may_be_slow else WRITE_SECONDS
        driver.most_seconds = self._patience + _MARGIN_SECONDS
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SELECT set_config('lock_timeout', '{self._patience}s', true), "
            f"set_config('statement_timeout', '{seconds}s', true), "
            f"set_config('idle_in_transaction_session_timeout', '{WRITE_SECONDS}s', true), "
            f"pg_advisory_xact_lock({_WRITE_LOCK})"
        )
        driver.most_seconds = float("inf") if may_be_slow else seconds + _MARGIN_SECONDS

    def after_commit(self, connection: Connection) -> None:
        """The server does its own checkpoints."""

    def write_no_change(self, connection: Connection) -> None:
        """A server that is read-only refuses this."""
        connection.exec_driver_sql("UPDATE state SET id = id")

    def forget_old_pages(self) -> None:
        """A client cannot make the server do so."""

    def copy_into(self, folder: Path) -> None:
        if not shutil.which("pg_dump"):
            raise BadInput("Backing up PostgreSQL needs pg_dump. Install its client programs.")
        if self._shares_sessions():
            raise BadInput(
                "This URL leads to a pooler in transaction mode, where pg_dump's session settings "
                "would break other clients. For a backup, set LATECALL_DATABASE_URL to PostgreSQL "
                "itself."
            )
        # The password goes by the environment, where other users cannot read it.
        public = dict(self._parameters)
        secret = {"PGPASSWORD": public.pop("password")} if "password" in public else {}
        options = ["--format=custom", "--no-owner", f"--lock-wait-timeout={READ_SECONDS}s"]
        places = [f"--file={folder / 'latecall.dump'}", f"--dbname={make_conninfo(**public)}"]
        dumped = subprocess.run(
            ["pg_dump", *options, *places], env=os.environ | secret, capture_output=True, text=True
        )
        if dumped.returncode:
            raise Unavailable(dumped.stderr.strip())

    def close(self) -> None:
        self.readers.dispose()
        self.writer.dispose()

    def failure(self, error: BaseException) -> LatecallError | None:
        if isinstance(error, errors.LockNotAvailable):
            self._end_a_frozen_holder()
            return failures.passing(error, failures.Locked)
        if isinstance(error, errors.ReadOnlySqlTransaction):
            # After a failover, only a new connection finds the server that takes writes.
            self.close()
            return failures.passing(error)
        if isinstance(error, errors.UntranslatableCharacter):
            return failures.lasting(error, "Move the data to a database whose encoding is UTF8.")
        if advice := _ADVICE.get(cast(Any, type(error))):
            return failures.lasting(error, advice)
        is_operational = isinstance(error, psycopg.OperationalError)
        # An error with no code comes from the driver, which could not reach the server.
        if is_operational and (cast(Any, error).sqlstate or "08").startswith(_PASSING):
            return failures.passing(error)
        return None

    def _shares_sessions(self) -> bool:
        """Without such a pooler, each connection keeps one server process, and has it alone."""
        with self.readers.connect() as one, self.readers.connect() as other:
            a, a_again, b, b_again = (
                each.exec_driver_sql("SELECT pg_backend_pid()").scalar()
                for each in (one, one, other, other)
            )
        return not (a == a_again != b == b_again)

    def _end_a_frozen_holder(self) -> None:
        """None of the server's time-outs applies while it waits for the rest of a COPY."""
        with suppress(exc.SQLAlchemyError, psycopg.Error), self.readers.connect() as connection:
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
                "WHERE locktype = 'advisory' AND granted AND datname = current_database() "
                f"AND (classid::bigint << 32 | objid::bigint) = {_WRITE_LOCK} "
                "AND wait_event_type = 'Client' "
                f"AND state_change < now() - interval '{WRITE_SECONDS} seconds'"
            )

    def _pool(self, *, size: int, most: int, seconds: float) -> Engine:
        def connect() -> libpq.BoundedConnection:
            # A read needs no transaction, and `begin` starts a write's.
            connection = libpq.BoundedConnection.connect(
                autocommit=True, prepare_threshold=None, **self._parameters
            )
            # PgBouncer accepts a connection even while the server behind it is silent.
            self._ping(connection)
            connection.most_seconds = seconds
            return connection

        engine = pool(
            "postgresql+psycopg://",
            size=size,
            most=most,
            patience=self._patience,
            creator=connect,
            use_native_hstore=False,
        )
        event.listen(engine, "checkout", self._ping_after_a_rest)
        return engine

    def _ping_after_a_rest(self, connection: Any, record: ConnectionPoolEntry, _: object) -> None:
        """The server may have restarted. `pool_pre_ping` would cost every order a round trip."""
        now = time.monotonic()
        last_used, record.info["used"] = record.info.get("used", now), now
        if now - last_used > _TRUSTED_IDLE_SECONDS:
            try:
                self._ping(connection)
            except psycopg.Error as error:
                raise exc.InvalidatePoolError from error

    def _ping(self, connection: libpq.BoundedConnection) -> None:
        with connection.waiting_at_most(self._patience):
            connection.execute("SELECT 1")


def _driver(connection: Connection) -> libpq.BoundedConnection:
    return cast(libpq.BoundedConnection, connection.connection.driver_connection)


def _ask_for_binary_rows(_: Connection, cursor: Any, *__: object) -> None:
    """Writing numbers as text and reading them back took a fifth of a report's time."""
    cursor.format = psycopg.pq.Format.BINARY
