"""The options that files have needed, by a hash of their headers."""

from sqlalchemy import Connection, delete, insert, select

from app.domain.times import Instant
from app.store.tables.installation import file_options

_MOST_KEPT = 100


def everything(connection: Connection) -> dict[str, str]:
    return {row.headers: row.options for row in connection.execute(select(file_options))}


def put(connection: Connection, headers: str, options: str, now: Instant) -> None:
    """Those that were used longest ago make room."""
    columns = file_options.c
    others = select(columns.headers).where(columns.headers != headers)
    kept = others.order_by(columns.used_at.desc()).limit(_MOST_KEPT - 1)
    connection.execute(delete(file_options).where(columns.headers.not_in(kept)))
    row = {"headers": headers, "options": options, "used_at": now}
    connection.execute(insert(file_options), row)
