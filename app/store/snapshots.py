"""Snapshots of live conditions: made once, and shared by every process."""

from sqlalchemy import Connection, delete, insert, select

from app.domain.times import Instant
from app.store.tables.orders import snapshots

_KEPT = 500


def get(connection: Connection, model_version: str, as_of: Instant) -> bytes | None:
    theirs = (snapshots.c.model_version == model_version) & (snapshots.c.as_of == as_of)
    return connection.execute(select(snapshots.c.conditions).where(theirs)).scalar_one_or_none()


def add(
    connection: Connection, model_version: str, as_of: Instant, step: int, conditions: bytes
) -> None:
    """The first to be stored stands. Old ones go, as the stored orders can give them again."""
    if get(connection, model_version, as_of) is None:
        connection.execute(delete(snapshots).where(snapshots.c.as_of < as_of - _KEPT * step))
        row = {"model_version": model_version, "as_of": as_of, "conditions": conditions}
        connection.execute(insert(snapshots), row)
