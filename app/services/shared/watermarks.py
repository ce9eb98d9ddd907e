"""The two watermarks. Their feeds move them forward only, and a correction moves them anywhere."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel, Field

from app.domain import times
from app.domain.clock import JUMP
from app.domain.times import Instant, Timestamp
from app.errors import BadInput, LatecallError
from app.services.shared import conditions
from app.services.shared.installation import Installation
from app.services.shared.order_schema import Time
from app.store import clock, rewinding, state, watches
from app.store.engine import bulk
from app.store.engine.database import Database
from app.store.state import Feed


class Watermarks(BaseModel):
    outcomes: Timestamp | None = Field(description="Every outcome up to this time has been sent")
    events: Timestamp | None = Field(description="Every event up to this time has been sent")


class WatermarkCorrection(BaseModel, extra="forbid"):
    """One that is left out stays as it is. Null says that nothing is known to be complete."""

    outcomes: Time | None = None
    events: Time | None = None


def read(database: Database) -> Watermarks:
    with database.read() as connection:
        return Watermarks(**{feed: each.at for feed, each in state.watermarks(connection).items()})


def advance(database: Database, feed: Feed, to: Instant | None) -> Instant | None:
    """Call this once all that `to` covers is stored. Returns the watermark as it then stands."""
    if to:
        with database.write() as connection:
            is_settled = to <= clock.settled(connection, times.now()) + JUMP
            state.advance_watermark(connection, feed, to, is_settled=is_settled)
    with database.read() as connection:
        return state.watermarks(connection)[feed].at


def correct(installation: Installation, correction: WatermarkCorrection) -> Watermarks:
    zone, now = installation.policy.timezone, times.now()
    wanted: dict[Feed, Instant | None] = {}
    for feed in state.FEEDS:
        if feed in correction.model_fields_set:
            sent = getattr(correction, feed)
            with BadInput.naming(feed):
                wanted[feed] = None if sent is None else times.parse_past(sent, zone, now)
    if wanted:
        _replace(installation, wanted)
    return read(installation.database)


def take_back(installation: Installation, horizon: Instant) -> None:
    """One that is past `horizon` returns to the last that was sent while the clock was trusted."""
    with installation.database.read() as connection:
        stored = state.watermarks(connection)
    wanted = {
        feed: each.settled if (each.settled or 0) <= horizon else None
        for feed, each in stored.items()
        if (each.at or 0) > horizon
    }
    if wanted:
        _replace(installation, wanted)


def watch_again(database: Database, now: Instant) -> None:
    """Look at once at the open orders whose next look was dropped, or may have been put off."""
    with database.read() as connection:
        dropped = rewinding.dropped_watches(connection, now)
    for some in bulk.in_turns(dropped):
        with database.write() as connection:
            watches.resume(connection, some["order_id"].to_list(), now)


def publish_conditions(installation: Installation, watermark: Instant) -> None:
    # Outcomes matter more than a model that is missing or damaged.
    with suppress(LatecallError):
        latest = installation.refreshed()
        conditions.publish(latest, latest.active_model(), watermark)


def _replace(installation: Installation, wanted: Mapping[Feed, Instant | None]) -> None:
    with installation.database.write() as connection:
        for feed, to in wanted.items():
            # Later snapshots took silence for news, although that news had not been sent.
            rewinding.delete_snapshots(connection, after=to or 0)
            state.replace_watermark(connection, feed, to)
        state.note_rewind(connection)
    # If a fast clock was the cause, it has also dropped orders, however long it lasted.
    watch_again(installation.database, times.now())
    if watermark := installation.refreshed().state.conditions_watermark:
        publish_conditions(installation, watermark)
