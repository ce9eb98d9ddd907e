"""Storing a history's orders, so that live conditions and training can use them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from sqlalchemy import Connection

from app.domain.costs import PRICES
from app.domain.events import within_limits
from app.domain.outcomes import Outcome, merge
from app.domain.times import Instant
from app.files.events import read_events
from app.ml.data.history import History
from app.ml.data.schema import CORE
from app.services.calls import queue
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation
from app.services.watching import events
from app.store import events as stored_events
from app.store import orders, outcomes, state
from app.store.engine import bulk


@dataclass
class Stored:
    new: int = 0
    known: int = 0
    """Stored before, from a file or from checkout."""
    events: int = 0
    """New ones."""
    corrected: int = 0
    """Known from a file that gave another time for the order, such as in the wrong zone."""


def with_events(history: History, upload: Upload | None) -> History:
    """The history with the events of this file as well as its own."""
    if upload is None:
        return history
    table = upload.table(history.timezone)
    added = read_events(table)
    notes = [*history.notes, *(f"Events: {note}" for note in table.notes)]
    if not added["order_id"].is_in(history.frame["order_id"].implode()).any():
        notes.append("Events: none belongs to an order of the history. Check their order_id.")
    return replace(history, events=within_limits(pl.concat([history.events, added])), notes=notes)


def to_keep(history: History) -> pl.DataFrame | None:
    """The rows to store, each with its events. None if they are stored, or have no times."""
    frame = history.frame
    if history.from_database or not (history.has_durations and history.has("order_id")):
        return None
    values = [field.as_sent() for field in history.fields]
    names = {field.name for field in history.fields}
    theirs = history.events.group_by("order_id").agg(events=pl.struct("event", "at"))
    return frame.select(
        *CORE,
        *(name for name in PRICES if name in frame and name not in names),
        known_through=pl.lit(history.watermark, pl.Int64),
        fields=pl.struct(values).struct.json_encode() if values else pl.lit("{}"),
    ).join(theirs, on="order_id", how="left", maintain_order="left")


def store(installation: Installation, rows: pl.DataFrame, watermark: Instant | None) -> Stored:
    """`rows` are from `to_keep`. If this is cut short, running it again completes it."""
    stored, database = Stored(), installation.database
    for some in bulk.in_turns(rows.drop("events", strict=False)):
        with database.write() as connection:
            known = outcomes.known(connection, some["order_id"].to_list())
            is_known = pl.col("order_id").is_in(list(known))
            outcomes.add(connection, some.filter(~is_known))
            known_rows = some.filter(is_known).to_dicts()
            stored.corrected += _merge(installation, connection, known_rows, known)
        stored.new += some.height - len(known)
        stored.known += len(known)
    # The first model format kept no events.
    if "events" in rows:
        theirs = rows.select("order_id", "events").explode("events").drop_nulls().unnest("events")
        stored.events = events.record(database, theirs).new
    with database.read() as connection:
        before = state.read(connection).history_watermark or 0
        standing = outcomes.latest_known_through(connection) if stored.corrected else before
    if (after := max(watermark or 0, standing)) != before:
        with database.write() as connection:
            state.change(connection, history_watermark=after, history_followed=False)
            state.announce(connection)
    return stored


def _merge(
    installation: Installation,
    connection: Connection,
    rows: list[dict[str, Any]],
    known: Mapping[str, Any],
) -> int:
    """Returns how many orders were corrected.

    A live order can only gain an outcome. Any other is replaced, unless a later file has it.
    """
    replaced, gained, corrected = [], {}, []
    for row in rows:
        old = known[row["order_id"]]
        before, reported = Outcome.of(old), Outcome(*(row[name] for name in Outcome._fields))
        if before.known_through and old.ordered_at != row["ordered_at"]:
            # No export moves the time of an order, so the earlier file was read wrongly.
            corrected.append(old.order_id)
            before = reported
        after = merge(before, reported, ordered_at=old.ordered_at if old.decided_at else None)
        if old.decided_at:
            if after != before:
                gained[old.order_id] = after
        elif after.known_through in (None, reported.known_through):
            replaced.append(row | after._asdict())
    outcomes.change(connection, replaced)
    stored_events.remove(connection, stored_events.of_orders(connection, corrected))
    orders.set_outcomes(connection, gained)
    queue.apply_outcomes(installation, connection, gained)
    return len(corrected)
