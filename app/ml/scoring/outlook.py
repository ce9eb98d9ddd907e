"""When an open order will arrive: one distribution, read as a probability and as two times.

The promise cuts the distribution in two. One head gives the share that lies after the promise. A
discrete-time hazard model gives the shape on each side.
"""

import numpy as np
from scipy.special import expit, logit

from app.ml.data.plain import Floats, Plain
from app.ml.features.leg_conditions import LegConditions
from app.ml.features.legs import Legs
from app.ml.features.looks import BEST_GUESS, LookRows, Looks, share_left
from app.ml.scoring.classifier import Head

_BEFORE = np.array([0, 0.15, 0.35, 0.55, 0.75, 0.9, 1])
"""The edges of the intervals before the promise, as shares of the time that is left."""
_AFTER = np.array([0.02, 0.05, 0.11, 0.22, 0.4, 0.7, 1.2, 2.5, 6])
"""The edges of the intervals after the promise, in units of `Outlook.overrun`."""
_HANDOVER = 0.05
"""Over this share of the window, the probability moves from checkout's to the later model's."""
_RECOVERING = 0.25
"""Doubt also cuts the other way, by this much, while there is time for an order to recover."""
_MAY_NEVER_COME = 1 / 3
_LOOKS_AT_ONCE = 4096


class Outlook(Plain):
    legs: Legs
    conditions: LegConditions | None
    timezone: str
    week: Floats
    overrun: float
    """The scale of lateness, in microseconds. An order that passes the last edge never comes."""
    late: Head
    average: Floats
    """The log odds of lateness among all open orders: an intercept, and a slope on `share_left`."""
    doubt: float
    """The share of orders that look safe, but are taken to be as risky as the average open one."""
    staying: Head
    """The log odds that an order which is open when an interval starts is open when it ends."""

    def read(self, looks: Looks, *, arrival: bool) -> Floats:
        """Of shape (looks, 3): the probability, and the median and 90% times since the order.

        The times are among the orders that arrive. They are NaN without `arrival`, and the second
        is NaN if the order may never come.
        """
        result = np.full((len(looks.elapsed), 3), np.nan)
        for start in range(0, len(result), _LOOKS_AT_ONCE):
            some = looks[part := slice(start, start + _LOOKS_AT_ONCE)]
            rows = LookRows(self.legs, some, self.week, self.timezone)
            result[part, 0] = late = self._late(some, rows)
            if arrival:
                result[part, 1:] = self._arrival(some, rows, late)
        return result

    def _late(self, looks: Looks, rows: LookRows) -> Floats:
        promise = np.maximum(looks.window, looks.elapsed)
        later = _log_odds(self.late, rows, looks.elapsed[None], promise[None])[0]
        # A small history cannot show all that may hold an order up, so some are taken as average.
        average = expit(self.average[0] + self.average[1] * share_left(looks))
        doubted = 1 - expit(-later) * (1 - self.doubt * average)
        later = logit(doubted * (1 - _RECOVERING * self.doubt * share_left(looks))).clip(-20, 20)
        weight = np.minimum(looks.elapsed / np.maximum(_HANDOVER * looks.window, 1), 1)
        probability = expit(looks.checkout + weight * (later - looks.checkout))
        return np.where((looks.elapsed >= looks.window) & (looks.elapsed > 0), 1, probability)

    def _arrival(self, looks: Looks, rows: LookRows, late: Floats) -> Floats:
        edges = interval_edges(looks, self.overrun)
        staying = expit(_log_odds(self.staying, rows, edges[:-1], edges[1:])).clip(max=1 - 1e-6)
        before, after = (1 - each.cumprod(axis=0) for each in np.split(staying, [len(_BEFORE) - 1]))
        arrived = np.vstack(
            [np.zeros(len(late)), (1 - late) * before / before[-1], 1 - late + late * after]
        )
        median, by = (_quantile(edges, arrived, share * arrived[-1]) for share in (0.5, 0.9))
        return np.column_stack([median, np.where(1 - arrived[-1] > _MAY_NEVER_COME, np.nan, by)])


def interval_edges(looks: Looks, overrun: float) -> Floats:
    """Of shape (edges, looks). Once the promise has passed, the intervals before it are empty."""
    left = np.maximum(looks.window - looks.elapsed, 0)
    edges: Floats = np.vstack([_BEFORE[:, None] * left, left + _AFTER[:, None] * overrun])
    return edges + looks.elapsed


def _log_odds(head: Head, rows: LookRows, since: Floats, until: Floats) -> Floats:
    """A head has seen few orders that were stuck, so for those the legs' heavy tail decides."""
    asked = rows.between(since, until)
    learnt = head.log_odds(asked.reshape(-1, asked.shape[2])).reshape(since.shape)
    guess = asked[..., BEST_GUESS]
    return guess + rows.familiarity * (learnt - guess)


def _quantile(edges: Floats, arrived: Floats, share: Floats) -> Floats:
    each, upper = np.arange(len(share)), (arrived < share).sum(axis=0).clip(1)
    low, high = arrived[upper - 1, each], arrived[upper, each]
    start, end = edges[upper - 1, each], edges[upper, each]
    return np.asarray(start + (end - start) * (share - low) / (high - low))
