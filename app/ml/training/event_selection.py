"""Chooses the event names that a model uses, and finds the times when events were recorded."""

import numpy as np
import polars as pl

from app.domain.times import MINUTE
from app.ml.data.plain import Floats, Ints, Mask

MOST_NAMES = 6
_FEWEST_ORDERS = 50
_SAME_TIME = 0.01
"""In typical durations. An event this near to the delivery is the delivery under another name."""
_LEAST_SAME_TIME = 2 * MINUTE


def useful_names(orders: pl.DataFrame, events: pl.DataFrame, typical: float) -> list[str]:
    """The commonest names that do not repeat the outcome, in the order in which they happen."""
    tolerance = max(_SAME_TIME * typical, _LEAST_SAME_TIME)
    gap = pl.col("delivered_at") - pl.col("at")
    # A fixed time before the delivery is also a copy of it, such as one in another time zone.
    repeats_outcome = (gap.median() <= tolerance) | (
        gap.quantile(0.75) - gap.quantile(0.25) <= tolerance / 2
    )
    return (
        events.join(orders.select("order_id", "ordered_at", "delivered_at"), on="order_id")
        .filter(pl.col("at") >= pl.col("ordered_at"))
        .group_by("event", "order_id")
        .agg(pl.min("at", "ordered_at", "delivered_at"))
        .group_by("event")
        .agg(
            orders=(gap > 0).sum(),
            repeats_outcome=repeats_outcome,
            elapsed=(pl.col("at") - pl.col("ordered_at")).median(),
        )
        .filter(pl.col("orders") >= _FEWEST_ORDERS, ~pl.col("repeats_outcome"))
        .sort("orders", "event", descending=[True, False])
        .head(MOST_NAMES)
        .sort("elapsed", "event")["event"]
        .to_list()
    )


def recorded(happened: Floats, period: Ints) -> Mask:
    """For each order, whether events were being recorded in its period.

    A feed of events often starts later than the history does. Before that, no event is no news.
    """
    place = np.unique(period, return_inverse=True)[1]
    share = (np.bincount(place, np.isfinite(happened).any(axis=1)) / np.bincount(place))[place]
    return np.asarray(share > np.quantile(share[share > 0], 0.75) / 2 if share.any() else share > 0)
