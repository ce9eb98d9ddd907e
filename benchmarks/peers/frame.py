"""Orders as the DataFrame that the scikit-learn pipeline reads."""

from collections.abc import Sequence

import pandas as pd

from benchmarks.peers.order import FEATURES, Order


def to_frame(orders: Sequence[Order]) -> pd.DataFrame:
    rows = [[*order.categories(), *order.numbers()] for order in orders]
    return pd.DataFrame(rows, columns=FEATURES)
