"""Keys and the console's sessions, both by fingerprint only."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from app.domain.access import Caller, Role
from app.domain.times import Instant, Timestamp
from app.store import state
from app.store.tables.installation import keys, sessions


@dataclass(frozen=True)
class Key:
    name: str
    role: Role
    created_at: Timestamp


def callers(connection: Connection) -> dict[str, Caller]:
    rows = connection.execute(select(keys))
    return {row.fingerprint: Caller(row.name, Role(row.role)) for row in rows}


def listing(connection: Connection) -> list[Key]:
    rows = connection.execute(select(keys).order_by(keys.c.created_at))
    return [Key(row.name, Role(row.role), row.created_at) for row in rows]


def add(connection: Connection, key: Key, fingerprint: str) -> None:
    connection.execute(insert(keys), vars(key) | {"fingerprint": fingerprint})
    state.announce(connection)


def remove(connection: Connection, name: str) -> bool:
    state.announce(connection)
    return connection.execute(delete(keys).where(keys.c.name == name)).rowcount > 0


def open_session(connection: Connection, fingerprint: str, key: str, until: Instant) -> None:
    row = {"fingerprint": fingerprint, "key_fingerprint": key, "expires_at": until}
    connection.execute(insert(sessions), row)


def session_key(connection: Connection, fingerprint: str, now: Instant) -> str | None:
    live = (sessions.c.fingerprint == fingerprint) & (sessions.c.expires_at > now)
    return connection.execute(select(sessions.c.key_fingerprint).where(live)).scalar_one_or_none()


def close_session(connection: Connection, fingerprint: str, now: Instant) -> None:
    """This one, and any that have run out."""
    over = (sessions.c.fingerprint == fingerprint) | (sessions.c.expires_at <= now)
    connection.execute(delete(sessions).where(over))
