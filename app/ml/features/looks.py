"""What is known of an open order at one moment, as a row that asks about a stretch of its future.

A row's question is: if the order is still open at `since`, will it still be open at `until`?
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from app.domain.times import DAY, HOUR, wall_clock
from app.ml.data.plain import Floats, Ints, Mask, Rows
from app.ml.features.legs import Legs, Usual

BEST_GUESS = 0
"""The column with the log odds by the legs alone."""
LINEAR = 7
"""The columns before this one are for the logistic model, and the rest are for the trees."""
_WAITS = -np.log(1 - np.array([0.1, 0.3, 0.5, 0.7, 0.9]))
"""The further cumulative hazards at which an awaited event is tried."""
_WEEK = 7 * DAY
_MOST_LOG_ODDS = 9
_NEVER = -20.0
_RARE = 0.004


@dataclass(frozen=True)
class Looks:
    """One entry a look. Times other than `ordered_at` are microseconds since the order."""

    ordered_at: Ints
    window: Floats
    elapsed: Floats
    happened: Floats
    """Of shape (looks, events); infinite for an event that has not come."""
    quiet_until: Floats
    """Up to this time no other event happened. NaN if that is not known."""
    usual: Usual
    shifts: Floats
    """Of shape (looks, legs)."""
    checkout: Floats
    """The log odds that checkout would give to this order under the conditions of now."""
    checkout_rows: Rows

    def __getitem__(self, rows: Any) -> "Looks":
        return Looks(*(getattr(self, field.name)[rows] for field in fields(self)))


def share_left(looks: Looks) -> Floats:
    """Of the time from the order to its promise."""
    return (1 - looks.elapsed / np.maximum(looks.window, 1)).clip(0, 1)


class LookRows:
    def __init__(self, legs: Legs, looks: Looks, week: Floats, timezone: str) -> None:
        """`week` is the share of a week's deliveries that are made before each of its hours."""
        self._legs, self._looks, self._week = legs, looks, week
        self._clock = wall_clock(looks.ordered_at, timezone) % _WEEK
        usual, count = looks.usual, len(legs.names)
        live = Usual(usual.typical, usual.location + looks.shifts * usual.spread, usual.spread)
        each = np.arange(len(looks.elapsed))

        came = np.isfinite(looks.happened)
        starts = np.column_stack([np.zeros(len(each)), np.where(came, looks.happened, -1)])
        self._stage = count - starts[:, ::-1].argmax(axis=1)
        self._start = starts[each, self._stage]
        self._whole, self._current = live[:, 0], live[each, self._stage]

        # The awaited event is the first that most orders have after all of those that came.
        later = came[:, ::-1].cumsum(axis=1)[:, ::-1] == 0
        awaited = later & np.array(legs.expected, bool) & ~np.isnan(looks.quiet_until)[:, None]
        self._next = np.column_stack([np.zeros(len(each), bool), awaited]).argmax(axis=1)
        self._waits: Mask = self._next > 0
        self._quiet = np.nan_to_num(looks.quiet_until)
        self._wait_leg = np.where(self._waits, count + self._next, 0)
        self._after, wait = live[each, self._next], live[each, self._wait_leg]
        self._waited = wait.margin(self._quiet)
        hazards = legs.hazard(self._wait_leg, self._waited) + _WAITS[:, None]
        times = wait.duration(legs.margin_at(self._wait_leg, hazards))
        self._next_times = np.maximum(times, self._quiet)

    @cached_property
    def familiarity(self) -> Floats:
        """1 for an ordinary look, and near 0 where hardly any such order stays open so long."""
        return 1 - np.exp(-self._staying(0, self._whole, self._looks.elapsed) / _RARE)

    def between(self, since: Floats, until: Floats) -> Rows:
        """Both have shape (questions, looks). The rows have shape (questions, looks, columns)."""
        looks, typical = self._looks, self._legs.typical[0]
        whole = _log_odds(*(self._staying(0, self._whole, at) for at in (since, until)))
        current = _log_odds(
            *(self._staying(self._stage, self._current, at - self._start) for at in (since, until))
        )
        awaited = _log_odds(*(self._staying_after_next(at) for at in (since, until)))
        best = np.where(self._waits, awaited, current)
        worked = self._worked(until) - self._worked(since)
        ahead = (until - since) / typical
        left = share_left(looks)
        checkout = looks.checkout.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        working = np.log((worked * _WEEK / typical + 0.01) / (ahead + 0.01))
        clock = (self._clock + until) % _WEEK
        columns = [
            best,
            1.0,
            self._waits,
            ~self._waits & (self._stage > 0),
            left,
            checkout * left,
            working,
            whole,
            current,
            checkout,
            self._shift(self._stage),
            self._shift(self._wait_leg) * self._waits,
            ahead,
            worked,
            (since - looks.elapsed) / typical,
            (until - looks.window) / typical,
            self._current.margin(since - self._start),
            self._current.margin(until - self._start),
            np.where(self._waits, self._after.margin(until - self._quiet), -_NEVER),
            clock % DAY / HOUR,
            clock // DAY,
        ]
        rows = np.empty((*until.shape, len(columns) + self._fixed.shape[1]), np.float32)
        for place, column in enumerate(columns):
            rows[..., place] = column
        rows[..., len(columns) :] = self._fixed
        return rows

    @cached_property
    def _fixed(self) -> Floats:
        """The columns that do not depend on the question."""
        looks, typical = self._looks, self._legs.typical[0]
        came, to_events = np.isfinite(looks.happened), np.s_[:, 1 + len(self._legs.names) :]
        margins = looks.usual[to_events].margin(np.where(came, looks.happened, 0))
        return np.column_stack(
            [
                self._stage,
                self._next,
                np.isnan(looks.quiet_until),
                looks.window / typical,
                looks.elapsed / typical,
                (looks.elapsed - self._start) / typical,
                self._start / np.maximum(looks.window, 1),
                np.where(self._waits, self._waited, _NEVER),
                self._current.location,
                self._current.spread,
                np.where(came, margins, _NEVER),
                looks.shifts,
                looks.checkout_rows,
            ]
        )

    def _shift(self, leg: Ints) -> Floats:
        return self._looks.shifts[np.arange(len(leg)), leg]

    def _staying(self, leg: Ints | int, usual: Usual, duration: Floats) -> Floats:
        """The share of such orders whose leg takes longer than this."""
        return np.exp(-self._legs.hazard(leg, usual.margin(duration)))

    def _staying_after_next(self, at: Floats) -> Floats:
        if not self._waits.any():
            return np.ones_like(at)
        shares = (self._staying(self._next, self._after, at - each) for each in self._next_times)
        return sum(shares, np.zeros_like(at))

    def _worked(self, elapsed: Floats) -> Floats:
        """A clock that counts weeks, and runs at the pace at which deliveries are usually made."""
        weeks, hour = np.divmod((self._clock + elapsed) / HOUR, _WEEK / HOUR)
        return np.asarray(weeks + np.interp(hour, np.arange(len(self._week)), self._week))


def _log_odds(before: Floats, after: Floats) -> Floats:
    share = (after / before).clip(1e-9, 1 - 1e-9)
    return np.asarray(np.log(share / (1 - share)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
