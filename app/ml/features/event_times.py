"""When each order first had each of a model's events."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from app.ml.data.plain import Floats


def event_times(
    orders: pl.DataFrame, events: pl.DataFrame, names: Sequence[str], *, skew: float
) -> Floats:
    """Microseconds since the order, of shape (orders, names); infinite where there is no event.

    Only the first event of a name counts, so repeats and disorder change nothing. Clocks differ, so
    an event up to `skew` before its order counts as the order's own time. Earlier ones are ignored.
    """
    if not names or events.is_empty():
        return np.full((orders.height, len(names)), np.inf)
    # Dictionaries, because a join costs a single order more than all the rest of its outlook.
    places: dict[str, int] = {}
    ids = orders["order_id"].to_list()
    order = np.array([places.setdefault(each, len(places)) for each in ids], int)
    columns = {name: column for column, name in enumerate(names)}
    row = np.array([places.get(each, -1) for each in events["order_id"].to_list()])
    column = np.array([columns.get(each, -1) for each in events["event"].to_list()])
    ordered_at = np.zeros(len(places) + 1, np.int64)
    ordered_at[order] = orders["ordered_at"].to_numpy()
    elapsed = (events["at"].to_numpy() - ordered_at[row]).astype(float)
    counts = (row >= 0) & (column >= 0) & (elapsed >= -skew)
    first = np.full((len(places), len(names)), np.inf)
    np.minimum.at(first, (row[counts], column[counts]), elapsed[counts].clip(0))
    return first.take(order, axis=0)
