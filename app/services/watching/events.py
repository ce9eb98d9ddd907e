"""Recording tracking events, and moving their watermark."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, with_config
from sqlalchemy import Connection
from typing_extensions import TypedDict

from app.domain import text, times
from app.domain.events import (
    EVENTS_SCHEMA,
    MOST_FOR_AN_ORDER,
    MOST_OF_ONE_NAME,
    event_name,
    within_limits,
)
from app.domain.times import Instant, Timestamp
from app.errors import BadInput
from app.files.events import read_events
from app.services.shared.bodies import MOST_ROWS, Upload, read_body
from app.services.shared.installation import Installation
from app.services.shared.order_schema import OrderId, Time, read_watermark
from app.store import events, state
from app.store.engine import bulk
from app.store.engine.database import Database

_COLUMNS = EVENTS_SCHEMA.names()
_event_name = lru_cache(maxsize=1024)(event_name)


@with_config(ConfigDict(extra="forbid"))
class SentEvent(TypedDict):
    order_id: OrderId
    event: Annotated[str, Field(strict=True, max_length=1000, description="Such as picked_up")]
    at: Time


class SentEvents(BaseModel, extra="forbid"):
    events: Annotated[list[SentEvent], Field(max_length=MOST_ROWS, fail_fast=True)]
    complete_through: Time | None = Field(
        default=None, description="Every event up to this time has now been sent"
    )


class RecordedEvents(BaseModel):
    """Each event is in one of the counts."""

    new: int = 0
    unchanged: int = Field(default=0, description="Repeats")
    dropped: int = Field(default=0, description="Past the most that an order may have")
    complete_through: Timestamp | None = Field(default=None, description="Their watermark now")
    warnings: list[str] = []


@dataclass(frozen=True)
class TrackingEvent:
    event: str
    at: Timestamp


def of_order(connection: Connection, order_id: str) -> list[TrackingEvent]:
    """Oldest first."""
    found = events.of_orders(connection, [order_id]).select("at", "event").rows()
    return [TrackingEvent(event, at) for at, event in sorted(found)]


def record_json(installation: Installation, body: Path) -> RecordedEvents:
    sent, zone, now = read_body(SentEvents, body), installation.policy.timezone, times.now()
    watermark = read_watermark(sent.complete_through, zone)
    rows = [_read(event, n, zone, now) for n, event in enumerate(sent.events)]
    return record(installation.database, pl.DataFrame(rows, EVENTS_SCHEMA, orient="row"), watermark)


def record_file(
    installation: Installation, upload: Upload, complete_through: str | None
) -> RecordedEvents:
    watermark = read_watermark(complete_through, installation.policy.timezone)
    table = upload.table(installation.policy.timezone)
    recorded = record(installation.database, read_events(table), watermark)
    recorded.warnings += table.notes
    return recorded


def record(
    database: Database, sent: pl.DataFrame, complete_through: Instant | None = None
) -> RecordedEvents:
    """The watermark moves last. If this is cut short, sending the events again completes it."""
    recorded = RecordedEvents()
    for some in bulk.in_turns(sent.unique().sort("order_id", "at")):
        with database.write() as connection:
            stored = events.of_orders(connection, some["order_id"].unique().to_list())
            unseen = some.join(stored, on=_COLUMNS, how="anti")
            kept = within_limits(pl.concat([stored, unseen]))
            new = kept.join(stored, on=_COLUMNS, how="anti")
            events.remove(connection, stored.join(kept, on=_COLUMNS, how="anti"))
            events.add(connection, new)
        recorded.new += new.height
        recorded.dropped += unseen.height - new.height
    recorded.unchanged = sent.height - recorded.new - recorded.dropped
    if recorded.dropped:
        recorded.warnings.append(
            f"{recorded.dropped:,} events were dropped. An order keeps its first "
            f"{MOST_FOR_AN_ORDER} events, and its first {MOST_OF_ONE_NAME} of any one name."
        )
    if complete_through:
        with database.write() as connection:
            state.advance_events_watermark(connection, complete_through)
    with database.read() as connection:
        recorded.complete_through = state.events_watermark(connection)
    return recorded


def _read(event: SentEvent, n: int, zone: str, now: Instant) -> tuple[str, str, Instant]:
    field = "event"
    try:
        name = _event_name(event["event"])
        field = "at"
        at = times.parse_outcome(event["at"], zone, now)
    except ValueError as error:
        raise BadInput.of([{"loc": ["events", n, field], "msg": str(error)}]) from None
    return text.order_id(event["order_id"]), name, at
