"""The Olist history, moved to the present so that live conditions have something to say."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.peers.order import ZONE

WEEK = timedelta(weeks=1)

Row = dict[str, Any]


def history_until_now(file: Path) -> pl.DataFrame:
    """What would be known now, were the history's last week this week. Weekdays are kept."""
    now = datetime.now(ZONE).replace(tzinfo=None)
    history = pl.read_parquet(file)
    # Overshooting and cutting back leaves no quiet days between the last order and now.
    shift = ((now - history["ordered_at"].max()) // WEEK + 1) * WEEK
    return (
        history.with_columns(pl.col("ordered_at", "promised_at", "delivered_at") + shift)
        .filter(pl.col("ordered_at") <= now)
        .with_columns(delivered_at=pl.when(pl.col("delivered_at") <= now).then("delivered_at"))
    )


def labelled_orders(history: pl.DataFrame) -> list[Row]:
    """The orders whose promise has passed, each with `late`."""
    late = (pl.col("delivered_at").dt.date() > pl.col("promised_at")).fill_null(True)
    due = history.filter(pl.col("promised_at") < datetime.now(ZONE).date())
    return _as_sent(due.with_columns(late=late))


def new_orders(history: pl.DataFrame, count: int) -> list[Row]:
    """A sample of past orders placed again now, each with its original promise window."""
    now = datetime.now(ZONE).replace(tzinfo=None)
    window = pl.col("promised_at") - pl.col("ordered_at").dt.date()
    sample = history.sample(count, with_replacement=count > len(history), shuffle=True, seed=0)
    return _as_sent(sample.with_columns(ordered_at=now, promised_at=pl.lit(now.date()) + window))


def _as_sent(orders: pl.DataFrame) -> list[Row]:
    return [
        row
        | {
            "ordered_at": row["ordered_at"].replace(tzinfo=ZONE).isoformat(),
            "promised_at": row["promised_at"].isoformat(),
        }
        for row in orders.drop("delivered_at").iter_rows(named=True)
    ]
