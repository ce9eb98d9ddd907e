"""A file of tracking events."""

from contextlib import suppress

import polars as pl

from app.domain.events import LONGEST_NAME, event_name
from app.files.bad_rows import BadRows
from app.files.cells import translate
from app.files.table import Table


def read_events(table: Table) -> pl.DataFrame:
    """`order_id`, `event` and `at`, in file order and without repeats."""
    table.require(["order_id", "event", "at"], "Events have order_id, event and at.")
    bad_rows = BadRows(table)
    order_ids = bad_rows.order_ids()
    names = translate(table.text("event"), _name_or_none, pl.String())
    bad_rows.add(
        names.is_null(),
        "event",
        f"does not name an event. Write 1 to {LONGEST_NAME} printable characters",
    )
    at = bad_rows.happened_at("at", required=True)
    events = pl.DataFrame([order_ids, names, at])
    return events.filter(bad_rows.good_rows()).unique(maintain_order=True)


def _name_or_none(written: str) -> str | None:
    with suppress(ValueError):
        return event_name(written)
    return None
