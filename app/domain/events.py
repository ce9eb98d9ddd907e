"""Tracking events: things that happen to an order after checkout, under any name."""

import polars as pl

from app.domain.text import field_name

EVENTS_SCHEMA = pl.Schema({"order_id": pl.String, "event": pl.String, "at": pl.Int64})
LONGEST_NAME = 100
MOST_OF_ONE_NAME = 10
MOST_FOR_AN_ORDER = 100


def no_events() -> pl.DataFrame:
    return pl.DataFrame(schema=EVENTS_SCHEMA)


def event_name(written: str) -> str:
    """`"Picked Up"` and `"picked-up"` are both `picked_up`."""
    name = field_name(written)
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"must be a name of 1 to {LONGEST_NAME} printable characters")
    return name


def within_limits(events: pl.DataFrame) -> pl.DataFrame:
    """The events without repeats, oldest first, and with no more than an order may have.

    The earliest are kept, so the order in which events arrive does not matter. An event that
    repeats for ever cannot take the place of the others.
    """
    place = pl.int_range(pl.len())
    return (
        events.unique()
        .sort("at", "order_id", "event")
        .filter(place.over("order_id", "event") < MOST_OF_ONE_NAME)
        .filter(place.over("order_id") < MOST_FOR_AN_ORDER)
    )
