"""Time columns that are filled in after checkout, such as picked_up_at, read as tracking events."""

import re
from contextlib import suppress

import polars as pl

from app.domain.events import event_name, no_events
from app.domain.lateness import ENDED
from app.domain.text import field_name
from app.domain.times import CLOCK_SKEW, MINUTE, now
from app.errors import BadInput
from app.files.cells import share
from app.files.table import Table
from app.ml.data.history import History
from app.ml.data.schema import CORE
from app.ml.reading import column_names as says
from app.ml.reading.column_kinds import holds_times, words_of
from app.ml.reading.leakage import comes_after_checkout

_ENDING = re.compile(r"(?:[\s_-]+(?i:at|time)|(?<=[a-z])(?:At|Time))$")


def events_in_columns(table: Table, orders: History) -> pl.DataFrame:
    """The events that `read_history` would find. `orders` is from `read_orders` of this table."""
    rows = table.keep(pl.int_range(len(table), eager=True).is_in(orders.frame["_index"].implode()))
    taken = {*CORE, *(field.name for field in orders.fields)}
    found = (events_in(rows, name, orders) for name in table.names if name not in taken)
    return pl.concat([no_events(), *(events for events in found if events is not None)])


def events_in(table: Table, name: str, history: History) -> pl.DataFrame | None:
    """None unless the column holds events. The history has one order for each row of the table."""
    if not (history.has_durations and history.has("order_id") and holds_times(table, name)):
        return None
    words, header = words_of(table, name), table.header(name)
    # The column may be left out anyway, so one that cannot be read is no reason to stop.
    with suppress(BadInput, ValueError):
        event = event_name(_ENDING.sub("", header if field_name(header) == name else name))
        column = table.time_column(name)
        orders = history.frame.select(*CORE, at=column.happened_by())
        if comes_after_checkout(history.frame, column.instants, words) and not (
            says.final_state(words) or _repeats_the_outcome(orders)
        ):
            table.note_unknown(column.instants, name, "a time")
            happened = orders.filter(column.instants <= now() + CLOCK_SKEW).drop_nulls("order_id")
            return None if happened.is_empty() else _as_events(happened, event)
    return None


def _as_events(orders: pl.DataFrame, event: str) -> pl.DataFrame:
    return orders.select("order_id", event=pl.lit(event), at="at")


def _repeats_the_outcome(orders: pl.DataFrame) -> bool:
    """Whether the times mostly fall at the delivery or cancellation, or after it."""
    return share(orders.select(pl.col("at") >= ENDED - MINUTE).to_series()) > 0.5
