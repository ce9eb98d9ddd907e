"""A model's training file as stored history, so that the first live order has its conditions."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlalchemy import Connection

from app.domain.outcomes import Outcome, merge
from app.domain.times import Instant
from app.ml.data.history import History
from app.ml.data.schema import CORE
from app.services.calls import queue
from app.services.shared.installation import Installation
from app.store import orders, outcomes, state
from app.store.engine import bulk


def to_keep(history: History) -> pl.DataFrame | None:
    """The rows to store on activation. None if they are stored already, or have no times."""
    frame = history.frame
    if history.from_database or not (history.has_durations and history.has("order_id")):
        return None
    values = [field.as_sent() for field in history.fields]
    fields = pl.struct(values).struct.json_encode() if values else pl.lit("{}")
    return frame.select(*CORE, known_through=pl.lit(history.watermark, pl.Int64), fields=fields)


def store(installation: Installation, rows: pl.DataFrame, watermark: Instant | None) -> None:
    """Repeatable, so an import that is cut short is completed by the next activation."""
    for some in bulk.in_turns(rows):
        with installation.database.write() as connection:
            known = outcomes.known(connection, some["order_id"].to_list())
            is_known = pl.col("order_id").is_in(list(known))
            outcomes.add(connection, some.filter(~is_known))
            _merge(installation, connection, some.filter(is_known).to_dicts(), known)
    with installation.database.write() as connection:
        if watermark and watermark > (state.read(connection).history_watermark or 0):
            state.change(connection, history_watermark=watermark, history_followed=False)
            state.announce(connection)


def _merge(
    installation: Installation,
    connection: Connection,
    rows: list[dict[str, Any]],
    known: Mapping[str, Any],
) -> None:
    """A live order can only gain an outcome. Any other is replaced, unless a later file has it."""
    replaced, gained = [], {}
    for row in rows:
        old = known[row["order_id"]]
        before, reported = Outcome.of(old), Outcome(*(row[name] for name in Outcome._fields))
        after = merge(before, reported, ordered_at=old.ordered_at if old.decided_at else None)
        if old.decided_at:
            if after != before:
                gained[old.order_id] = after
        elif after.known_through in (None, reported.known_through):
            replaced.append(row | after._asdict())
    outcomes.change(connection, replaced)
    orders.set_outcomes(connection, gained)
    queue.apply_outcomes(installation, connection, gained)
