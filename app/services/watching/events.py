"""Recording tracking events, and moving their watermark."""

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, with_config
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
from app.services.shared import watermarks
from app.services.shared.bodies import MOST_ROWS, Upload
from app.services.shared.installation import Installation
from app.services.shared.json_rows import read_rows
from app.services.shared.order_schema import OrderId, Time, read_watermark
from app.store import events, unmatched
from app.store.engine import bulk
from app.store.engine.database import Database

_COLUMNS = EVENTS_SCHEMA.names()
_event_name = lru_cache(maxsize=1024)(event_name)


@with_config(ConfigDict(extra="forbid"))
class SentEvent(TypedDict):
    order_id: OrderId
    event: Annotated[str, Field(strict=True, max_length=1000, description="Such as picked_up")]
    at: Time


_SENT = TypeAdapter(SentEvent).validator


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
    zone = installation.policy.timezone
    read = partial(_read, zone, times.now())
    sent, rows = read_rows(body, SentEvents, "events", read, EVENTS_SCHEMA)
    return record(installation.database, rows, read_watermark(sent.complete_through, zone))


def record_file(
    installation: Installation, upload: Upload, complete_through: str | None
) -> RecordedEvents:
    watermark = read_watermark(complete_through, installation.policy.timezone)
    rows, notes = upload.rows(installation.policy.timezone, read_events)
    recorded = record(installation.database, rows, watermark)
    recorded.warnings += notes
    return recorded


def record(
    database: Database, sent: pl.DataFrame, complete_through: Instant | None = None
) -> RecordedEvents:
    """The watermark moves last. If this is cut short, sending the events again completes it."""
    recorded = RecordedEvents()
    for some in bulk.in_turns(sent.unique().sort("order_id", "at")):
        with database.write() as connection:
            new, dropped = _store(connection, some)
        recorded.new += new
        recorded.dropped += dropped
    recorded.unchanged = sent.height - recorded.new - recorded.dropped
    if recorded.dropped:
        recorded.warnings.append(
            f"{recorded.dropped:,} events were dropped. An order keeps its first "
            f"{MOST_FOR_AN_ORDER} events, and its first {MOST_OF_ONE_NAME} of any one name."
        )
    recorded.complete_through = watermarks.advance(database, "events", complete_through)
    return recorded


def _store(connection: Connection, sent: pl.DataFrame) -> tuple[int, int]:
    """Returns how many were new, and how many were dropped."""
    order_ids = sent["order_id"].unique(maintain_order=True)
    stored = events.of_orders(connection, order_ids.to_list())
    unseen = new = sent.join(stored, on=_COLUMNS, how="anti", maintain_order="left")
    both = pl.concat([stored, unseen])
    # Applying the limits takes time, and an order with this few events cannot be past them.
    if (both["order_id"].unique_counts() > MOST_OF_ONE_NAME).any():
        kept = within_limits(both)
        new = kept.join(stored, on=_COLUMNS, how="anti")
        events.remove(connection, stored.join(kept, on=_COLUMNS, how="anti"))
    events.add(connection, new)
    first_heard = order_ids.filter(~order_ids.is_in(stored["order_id"].implode()))
    unmatched.note(connection, first_heard.to_list(), times.now())
    return new.height, unseen.height - new.height


def _read(zone: str, now: Instant, sent: Any) -> tuple[str, str, Instant]:
    event, field = _SENT.validate_python(sent), "event"
    try:
        name = _event_name(event["event"])
        field = "at"
        at = times.parse_outcome(event["at"], zone, now)
    except ValueError as error:
        raise BadInput.at(field, str(error)) from None
    return text.order_id(event["order_id"]), name, at
