"""A plain logistic regression on an order's own fields, which small histories lean on."""

import numpy as np

from app.ml.data.plain import Floats, Hashes, Plain
from app.ml.features.encoding import Encoded, Keys, look_up

_MOST_LOG_ODDS = 5


class Textbook(Plain):
    keys: Keys
    hashes: Hashes
    effects: Floats
    """One for each hash, then a zero for new categories."""
    slopes: Floats
    window_slope: float
    """Never above zero, so that a later promise never raises the risk."""
    intercept: float

    def log_odds(self, orders: Encoded) -> Floats:
        total: Floats = np.einsum("nf,f->n", np.ascontiguousarray(orders.numbers), self.slopes)
        total += look_up(self.hashes, self.effects, self.keys.of(orders.parts)).sum(axis=1)
        total += self.intercept + self.window_slope * orders.window
        return total.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
