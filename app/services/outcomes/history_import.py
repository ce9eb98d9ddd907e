"""A model's training file as stored history, so that the first live order has its conditions."""

from typing import Any

import polars as pl

from app.domain.times import Instant
from app.ml.data.history import History
from app.ml.data.schema import CORE
from app.services.calls import queue
from app.services.shared.installation import Installation
from app.store import outcomes, state
from app.store.engine import bulk


def to_keep(history: History) -> pl.DataFrame | None:
    """The rows to store on activation. None if they are stored already, or have no times."""
    frame = history.frame
    from_a_file = "_known_through" not in frame.columns
    if not (from_a_file and history.has_durations and history.has("order_id")):
        return None
    values = [field.as_sent() for field in history.fields]
    fields = pl.struct(values).struct.json_encode() if values else pl.lit("{}")
    return frame.select(*CORE, known_through=pl.lit(history.watermark, pl.Int64), fields=fields)


def store(site: Installation, rows: pl.DataFrame, watermark: Instant | None) -> None:
    """Repeatable, so an import that is cut short is completed by the next activation."""
    for some in bulk.in_turns(rows):
        with site.database.write() as connection:
            known = outcomes.known(connection, some["order_id"].to_list())
            is_known = pl.col("order_id").is_in(list(known))
            outcomes.add(connection, some.filter(~is_known))
            merged = [
                _merged(row, known[row["order_id"]]) for row in some.filter(is_known).to_dicts()
            ]
            outcomes.change(connection, [row for row in merged if "fields" in row])
            filled_in = [row for row in merged if row and "fields" not in row]
            outcomes.change(connection, filled_in)
            queue.follow_outcomes(site, connection, filled_in)
    with site.database.write() as connection:
        if watermark and watermark > (state.read(connection).history_watermark or 0):
            state.change(connection, history_watermark=watermark, history_followed=False)
            state.announce(connection)


def _merged(row: dict[str, Any], old: Any) -> dict[str, Any]:
    """What the file adds to an order that is stored already; empty if nothing."""
    has_outcome = old.delivered_at or old.cancelled_at
    if old.decided_at:
        ended = row["delivered_at"] or row["cancelled_at"]
        fills_in = not has_outcome and ended and ended >= old.ordered_at
        return {key: row[key] for key in ("order_id", "delivered_at", "cancelled_at") if fills_in}
    if old.known_through is None:
        # The order system has spoken of it, and knows better than a file.
        outcome = {"delivered_at": old.delivered_at, "cancelled_at": old.cancelled_at}
        return row | (outcome if has_outcome else {}) | {"known_through": None}
    return row if row["known_through"] >= old.known_through else {}
