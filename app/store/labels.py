"""The labels that operations has given to fields and events."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, func, insert, select

from app.store.tables.calls import labels
from app.store.tables.orders import tracking_events

_RECENT_EVENTS = 5000


def read(connection: Connection) -> dict[tuple[str, str], str]:
    """By kind and name."""
    return {(kind, name): label for kind, name, label in connection.execute(select(labels))}


def put(connection: Connection, kind: str, changes: Mapping[str, str | None]) -> None:
    """None removes a label."""
    connection.execute(delete(labels).where(labels.c.kind == kind, labels.c.name.in_(changes)))
    rows = [{"kind": kind, "name": name, "label": new} for name, new in changes.items() if new]
    if rows:
        connection.execute(insert(labels), rows)


def recent_event_names(connection: Connection, limit: int) -> list[str]:
    """The commonest among the latest events."""
    latest = select(tracking_events.c.event).order_by(tracking_events.c.at.desc())
    name = latest.limit(_RECENT_EVENTS).subquery().c.event
    commonest = select(name).group_by(name).order_by(func.count().desc(), name)
    return list(connection.scalars(commonest.limit(limit)))
