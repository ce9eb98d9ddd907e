"""Recording what became of orders, and moving the watermark."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NotRequired

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from app.domain import text, times
from app.domain.lateness import ENDED
from app.domain.outcomes import Outcome, merge
from app.domain.times import Instant, Timestamp
from app.errors import BadInput, LatecallError
from app.files.outcomes import read_outcomes
from app.services.calls import queue
from app.services.shared import conditions
from app.services.shared.bodies import MOST_ROWS, Upload, read_body
from app.services.shared.installation import Installation
from app.services.shared.order_schema import OrderId, Time, read_watermark
from app.store import orders, outcomes, state, watches
from app.store.engine import bulk

_SCHEMA = {"order_id": pl.String, "delivered_at": pl.Int64, "cancelled_at": pl.Int64}


@with_config(ConfigDict(extra="forbid"))
class SentOutcome(TypedDict):
    """One of the two times. A null `delivered_at` says that the order is still on its way."""

    order_id: OrderId
    delivered_at: NotRequired[Time | None]
    cancelled_at: NotRequired[Time | None]


class Outcomes(BaseModel, extra="forbid"):
    outcomes: Annotated[list[SentOutcome], Field(max_length=MOST_ROWS, fail_fast=True)]
    complete_through: Time | None = Field(
        description="Every outcome up to this time has now been sent; null for a partial list"
    )


class Recorded(BaseModel):
    """Each outcome is in one of the counts."""

    new: int = 0
    changed: int = 0
    unchanged: int = 0
    unmatched: int = Field(default=0, description="Kept until their orders come")
    complete_through: Timestamp | None = Field(default=None, description="The watermark now")
    warnings: list[str] = []


def record_json(installation: Installation, body: Path) -> Recorded:
    sent = read_body(Outcomes, body)
    zone, now = installation.policy.timezone, times.now()
    rows: dict[str, tuple[str, Instant | None, Instant | None]] = {}
    for n, outcome in enumerate(sent.outcomes):
        row = _read(outcome, n, zone, now)
        if rows.setdefault(row[0], row) != row:
            fault = {"loc": ["outcomes", n], "msg": f"{row[0]} is also listed with another outcome"}
            raise BadInput.of([fault])
    frame = pl.DataFrame(list(rows.values()), schema=_SCHEMA, orient="row")
    recorded = record(
        installation, frame, read_watermark(sent.complete_through, zone), nulls_retract=True
    )
    recorded.unchanged += len(sent.outcomes) - len(rows)
    return recorded


def record_file(
    installation: Installation, upload: Upload, complete_through: str | None
) -> Recorded:
    watermark = read_watermark(complete_through, installation.policy.timezone)
    table = upload.table(installation.policy.timezone)
    recorded = record(installation, read_outcomes(table), watermark)
    recorded.warnings = table.notes
    return recorded


def record(
    installation: Installation,
    frame: pl.DataFrame,
    complete_through: Instant | None,
    *,
    nulls_retract: bool = False,
) -> Recorded:
    """All is checked before any is stored, and the watermark moves only once all is.

    So if this is cut short, no order is wrongly late, and sending it again completes it.
    """
    for some in frame.iter_slices():
        _refuse_impossible(installation, some)
    recorded = Recorded()
    for some in bulk.in_turns(frame):
        _store(installation, some, recorded, nulls_retract)
    if complete_through and complete_through > (installation.state.watermark or 0):
        # Outcomes matter more than a model that is missing or damaged.
        with suppress(LatecallError):
            latest = installation.refreshed()
            conditions.publish(latest, latest.active_model(), complete_through)
        with installation.database.write() as connection:
            state.advance_watermark(connection, complete_through)
    recorded.complete_through = installation.refreshed().state.watermark
    return recorded


def _read(outcome: Any, n: int, zone: str, now: Instant) -> tuple[str, Any, Any]:
    read = []
    for name in ("delivered_at", "cancelled_at"):
        try:
            sent = outcome.get(name)
            read.append(None if sent is None else times.parse_outcome(sent, zone, now))
        except ValueError as error:
            raise BadInput.of([{"loc": ["outcomes", n, name], "msg": str(error)}]) from None
    if len(outcome) == 1 or None not in read:
        message = "needs either delivered_at or cancelled_at"
        raise BadInput.of([{"loc": ["outcomes", n], "msg": message}])
    return text.order_id(outcome["order_id"]), read[0], read[1]


def _refuse_impossible(installation: Installation, frame: pl.DataFrame) -> None:
    with installation.database.read() as connection:
        known = outcomes.known(connection, frame["order_id"].to_list())
    zone = installation.policy.timezone
    for order_id, delivered_at, cancelled_at in frame.iter_rows():
        order, reported = known.get(order_id), Outcome(delivered_at, cancelled_at)
        if not (order and order.ordered_at and (ended := reported.ended_at)):
            continue
        if reported.has_times_of(Outcome.of(order)):
            continue
        name = f"{reported.ending}_at"
        if reported.is_before(order.ordered_at):
            raise BadInput.at(
                name,
                f"{times.to_text(ended)} is before order {order_id} was placed "
                f"({times.to_text(order.ordered_at)}); check its time zone",
            )
        if times.is_day_end(ended, zone) and ended - times.DAY < (order.promised_at or 0) < ended:
            why = f"order {order_id} was promised for a time on that same day, so add the time"
            raise BadInput.at(name, why)


def _store(
    installation: Installation, frame: pl.DataFrame, recorded: Recorded, nulls_retract: bool
) -> None:
    with installation.database.write() as connection:
        known = outcomes.known(connection, frame["order_id"].to_list())
        changes, about_history = {}, False
        for order_id, delivered_at, cancelled_at in frame.iter_rows():
            if (row := known.get(order_id)) is None:
                recorded.unmatched += 1
                continue
            before = Outcome.of(row)
            after = merge(
                before,
                Outcome(delivered_at, cancelled_at),
                ordered_at=row.ordered_at,
                may_retract=nulls_retract and row.decided_at is not None,
            )
            if row.ordered_at is None:
                recorded.unmatched += 1
            elif after.has_times_of(before):
                recorded.unchanged += 1
            elif before.ended_at:
                recorded.changed += 1
            else:
                recorded.new += 1
            if after != before:
                changes[order_id] = after
                about_history |= before.known_through is not None
        if latest := frame.select(ENDED.max()).item():
            state.note_outcome(connection, latest)
        outcomes.add(
            connection, frame.filter(ENDED.is_not_null(), ~pl.col("order_id").is_in(list(known)))
        )
        orders.set_outcomes(connection, changes)
        retracted = [order_id for order_id, outcome in changes.items() if not outcome.ended_at]
        watches.resume(connection, retracted, times.now())
        queue.apply_outcomes(installation, connection, changes)
        if about_history and not installation.state.history_followed:
            state.change(connection, history_followed=True)
            state.announce(connection)
