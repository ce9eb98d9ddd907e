"""The installation's single row of state, and which model is active."""

from typing import Any, Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, Row, func, insert, select, update

from app.domain.times import Instant
from app.store.engine.database import run
from app.store.tables.installation import activations, state

Feed: TypeAlias = Literal["outcomes", "events"]
FEEDS: dict[Feed, str] = {"outcomes": "watermark", "events": "events_watermark"}
"""Each with the column of its watermark."""


class Watermark(NamedTuple):
    at: Instant | None
    settled: Instant | None
    """The last one that came while the clock was trusted."""


def revision(connection: Connection) -> tuple[int, Instant | None]:
    """The revision and the watermark: all that a process needs to see whether it is behind."""
    number, watermark = run(connection, "SELECT revision, watermark FROM state").fetchall()[0]
    return number, watermark


def read(connection: Connection) -> Row[*tuple[Any, ...]]:
    return connection.execute(select(state)).one()


def change(connection: Connection, **values: Any) -> None:
    connection.execute(update(state).values(values))


def announce(connection: Connection) -> None:
    """Make every process read the policy, keys, webhooks and active model again."""
    change(connection, revision=state.c.revision + 1)


def watermarks(connection: Connection) -> dict[Feed, Watermark]:
    row = read(connection)._asdict()
    return {feed: Watermark(row[name], row[f"settled_{name}"]) for feed, name in FEEDS.items()}


def events_watermark(connection: Connection) -> Instant | None:
    return watermarks(connection)["events"].at


def advance_watermark(connection: Connection, feed: Feed, to: Instant, *, is_settled: bool) -> None:
    """It never goes back."""
    name = FEEDS[feed]
    moved = {name: to, f"{name}_stride": to - state.c[name]}
    if is_settled:
        moved[f"settled_{name}"] = to
    connection.execute(update(state).where(func.coalesce(state.c[name], 0) < to).values(moved))


def replace_watermark(connection: Connection, feed: Feed, to: Instant | None) -> None:
    name = FEEDS[feed]
    change(connection, **{name: to, f"settled_{name}": to, f"{name}_stride": None})


def note_rewind(connection: Connection) -> None:
    """Make every process forget its snapshots and counts, and the monitor look again."""
    change(connection, rewinds=state.c.rewinds + 1, health_checked_at=0)
    announce(connection)


def note_outcome(connection: Connection, ended_at: Instant) -> None:
    later = func.coalesce(state.c.latest_outcome, 0) < ended_at
    connection.execute(update(state).where(later).values(latest_outcome=ended_at))


def active_model(connection: Connection) -> str | None:
    latest = select(activations.c.model_version).order_by(activations.c.id.desc()).limit(1)
    return connection.execute(latest).scalar_one_or_none()


def previous_model(connection: Connection) -> str | None:
    """The one that was active before the active one."""
    others = activations.c.model_version != active_model(connection)
    latest = select(activations.c.model_version).where(others).order_by(activations.c.id.desc())
    return connection.execute(latest.limit(1)).scalar_one_or_none()


def was_ever_active(connection: Connection, model_version: str) -> bool:
    query = select(activations.c.id).where(activations.c.model_version == model_version)
    return connection.scalar(query.limit(1)) is not None


def activate(connection: Connection, model_version: str, by: str, at: Instant) -> None:
    row = {"model_version": model_version, "activated_by": by, "activated_at": at}
    connection.execute(insert(activations), row)
    announce(connection)
