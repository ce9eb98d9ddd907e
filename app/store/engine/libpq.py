"""A connection to PostgreSQL that never waits without limit, and the URL that describes it."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

Result = TypeVar("Result")

_PASSWORD = re.compile(r"(postgresql://[^:/@]*:)([^@?]*)(?=@)")


def parameters(url: str, patience: int) -> dict[str, Any]:
    """libpq reads the URL, so that it means the same here as to psql and pg_dump."""
    # Generated passwords often have a slash or a percent sign that nobody has escaped.
    url = _PASSWORD.sub(lambda found: found[1] + quote(unquote(found[2]), safe=""), url, count=1)
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # Its message may quote the password.
        raise ValueError(
            "is not a URL that PostgreSQL accepts. Check the names of its parameters, and "
            "percent-encode spaces and signs in their values"
        ) from None
    defaults: dict[str, Any] = {"connect_timeout": patience, "tcp_user_timeout": 10_000}
    if "," in f"{given.get('host')}{given.get('hostaddr')}":
        defaults["target_session_attrs"] = "read-write"
    # With a SQL_ASCII database the driver would otherwise return bytes in place of text.
    return defaults | given | {"client_encoding": "UTF8"}


class BoundedConnection(psycopg.Connection[Any]):
    """TCP's time-outs do not notice a server that has stopped while its machine still answers."""

    most_seconds = float("inf")

    @contextmanager
    def waiting_at_most(self, seconds: float) -> Iterator[None]:
        usual, self.most_seconds = self.most_seconds, seconds
        try:
            yield
        finally:
            self.most_seconds = usual

    def wait(self, gen: Generator[Any, Any, Result], *args: Any, **kwargs: Any) -> Result:
        try:
            return super().wait(self._until_silent(gen), *args, **kwargs)
        except psycopg.OperationalError as error:
            # With no code, the exchange broke off. The driver may still think that it is connected.
            if error.sqlstate is None:
                self.pgconn.finish()
            raise

    def _until_silent(self, exchange: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        """The driver resumes an exchange ten times a second, and says if the socket is ready."""
        heard_at, is_ready = time.monotonic(), None
        while True:
            try:
                is_ready = yield exchange.send(is_ready)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            if is_ready:
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > self.most_seconds:
                raise psycopg.OperationalError(f"no answer within {self.most_seconds:g} s")
