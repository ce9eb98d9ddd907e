"""Recording what became of orders, and moving the watermark."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, NotRequired

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from app.domain import text, times
from app.domain.lateness import ENDED
from app.domain.outcomes import Outcome, merge
from app.domain.times import Instant, Timestamp
from app.errors import BadInput
from app.files.outcomes import read_outcomes
from app.services.calls import queue
from app.services.shared import watermarks
from app.services.shared.bodies import MOST_ROWS, Upload
from app.services.shared.installation import Installation
from app.services.shared.json_rows import read_rows
from app.services.shared.order_schema import OrderId, Time, read_watermark
from app.store import orders, outcomes, state, unmatched, watches
from app.store.engine import bulk

_SCHEMA = pl.Schema({"order_id": pl.String, "delivered_at": pl.Int64, "cancelled_at": pl.Int64})


@with_config(ConfigDict(extra="forbid"))
class SentOutcome(TypedDict):
    """One of the two times. A null `delivered_at` says that the order is still on its way."""

    order_id: OrderId
    delivered_at: NotRequired[Time | None]
    cancelled_at: NotRequired[Time | None]


_SENT = TypeAdapter(SentOutcome).validator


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
    unmatched: int = Field(default=0, description="Kept for 30 days, for their orders to come")
    complete_through: Timestamp | None = Field(default=None, description="The watermark now")
    warnings: list[str] = []


def record_json(installation: Installation, body: Path) -> Recorded:
    zone = installation.policy.timezone
    sent, rows = read_rows(body, Outcomes, "outcomes", partial(_read, zone, times.now()), _SCHEMA)
    watermark, listed = read_watermark(sent.complete_through, zone), rows.height
    rows = _without_repeats(rows)
    recorded = record(installation, rows, watermark, nulls_retract=True)
    recorded.unchanged += listed - rows.height
    return recorded


def record_file(
    installation: Installation, upload: Upload, complete_through: str | None
) -> Recorded:
    watermark = read_watermark(complete_through, installation.policy.timezone)
    rows, notes = upload.rows(installation.policy.timezone, read_outcomes)
    recorded = record(installation, rows, watermark)
    recorded.warnings = notes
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
    recorded = Recorded()
    checked = [_news_in(installation, some, recorded) for some in frame.iter_slices()]
    # In the order of the table, so that each transaction changes few of its pages.
    news = pl.concat(checked).sort("row", "order_id").drop("row") if checked else frame
    for some in bulk.in_turns(news):
        _store(installation, some, recorded, nulls_retract)
    if latest := frame.select(ENDED.max()).item():
        with installation.database.write() as connection:
            state.note_outcome(connection, latest)
    if complete_through and complete_through > (installation.state.watermark or 0):
        watermarks.publish_conditions(installation, complete_through)
    recorded.complete_through = watermarks.advance(
        installation.database, "outcomes", complete_through
    )
    return recorded


def _read(zone: str, now: Instant, sent: Any) -> tuple[str, Instant | None, Instant | None]:
    outcome, read = _SENT.validate_python(sent), []
    for name in ("delivered_at", "cancelled_at"):
        try:
            time = outcome.get(name)
            read.append(None if time is None else times.parse_outcome(time, zone, now))
        except ValueError as error:
            raise BadInput.at(name, str(error)) from None
    if len(outcome) == 1 or None not in read:
        raise BadInput.of([{"loc": [], "msg": "needs either delivered_at or cancelled_at"}])
    return text.order_id(outcome["order_id"]), read[0], read[1]


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    is_first = rows["order_id"].is_first_distinct()
    if is_first.all():
        return rows
    first, again = rows.filter(is_first), rows.with_row_index().filter(~is_first)
    disputed = again.join(first, on=rows.columns, how="anti", nulls_equal=True).sort("index")
    if disputed.height:
        message = f"{disputed['order_id'][0]} is also listed with another outcome"
        raise BadInput.of([{"loc": ["outcomes", disputed["index"][0]], "msg": message}])
    return first


def _news_in(installation: Installation, frame: pl.DataFrame, recorded: Recorded) -> pl.DataFrame:
    """Checks the outcomes, and counts those that are stored already. It takes no lock.

    Returns the others, each with the `row` of its order in the table, or with 0.
    """
    with installation.database.read() as connection:
        known = outcomes.known(connection, frame["order_id"].to_list())
    zone = installation.policy.timezone
    rows: list[int | None] = []
    for order_id, delivered_at, cancelled_at in frame.iter_rows():
        order, reported = known.get(order_id), Outcome(delivered_at, cancelled_at)
        if not (order and order.ordered_at):
            rows.append(0)
        elif (stored := Outcome.of(order)) == reported:
            rows.append(None)
            recorded.unchanged += 1
        else:
            if not reported.has_times_of(stored):
                _refuse_impossible(order, reported, zone)
            rows.append(order.id)
    return frame.with_columns(row=pl.Series(rows, dtype=pl.Int64)).drop_nulls("row")


def _refuse_impossible(order: Any, reported: Outcome, zone: str) -> None:
    if not (ended := reported.ended_at):
        return
    if reported.is_before(order.ordered_at):
        why = (
            f"{times.to_text(ended)} is before order {order.order_id} was placed "
            f"({times.to_text(order.ordered_at)}); check its time zone"
        )
    elif times.is_day_end(ended, zone) and ended - times.DAY < (order.promised_at or 0) < ended:
        why = f"order {order.order_id} was promised for a time on that same day, so add the time"
    else:
        return
    raise BadInput.at(f"{reported.ending}_at", why)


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
        if len(known) < frame.height:
            early = frame.filter(ENDED.is_not_null(), ~pl.col("order_id").is_in(list(known)))
            outcomes.add(connection, early)
            unmatched.note(connection, early["order_id"].to_list(), times.now())
        orders.set_outcomes(connection, changes)
        retracted = [order_id for order_id, outcome in changes.items() if not outcome.ended_at]
        watches.resume(connection, retracted, times.now())
        queue.apply_outcomes(installation, connection, changes)
        if about_history and not installation.state.history_followed:
            state.change(connection, history_followed=True)
            state.announce(connection)
