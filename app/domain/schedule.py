"""When a watched order is looked at, and when its decision falls due."""

from collections.abc import Callable

import polars as pl

from app.domain.policy import Policy
from app.domain.times import HOUR, MINUTE, SECOND, Instant, is_day_end

LOOKS = (0.25, 0.5, 0.625, 0.75, 0.8125, 0.875, 0.92, 0.95, 0.975, 0.99)
"""Shares of the time from order to promise. These looks find orders that are certain to be late."""

_LEAST_LEAD, _MOST_LEAD = 2 * SECOND, 2 * MINUTE
_TIME_TO_CALL = 30 * MINUTE
_SPREAD_OVER = 2 * HOUR


def due_at(ordered_at: Instant, promised_at: Instant, policy: Policy) -> Instant:
    """When the decision is made: a little before the decision time, to be stored by then."""
    if (notice := policy.notice) is None:
        return ordered_at
    lead = min(max(notice // 60, _LEAST_LEAD), _MOST_LEAD)
    return max(decision_time(ordered_at, promised_at, policy) - lead, ordered_at)


def decision_time(ordered_at: Instant, promised_at: Instant, policy: Policy) -> Instant:
    """The promise less the notice, or earlier if the call could not be made then."""
    if (notice := policy.notice) is None:
        return ordered_at
    latest = promised_at - notice
    if latest <= ordered_at or not (hours := policy.hours):
        return max(latest, ordered_at)
    shift = hours.last_shift(latest)
    if is_day_end(promised_at, policy.timezone):
        # A whole day's orders share this promise, and the agents need the whole day for them.
        return max(shift.opens, ordered_at)
    length, reopens = shift.closes - shift.opens, hours.next_open(shift.closes)
    last_call = shift.closes - min(_TIME_TO_CALL, length // 4)
    if latest <= last_call or reopens == shift.closes:
        return latest
    # The night's decisions keep their order, and are spread over the end of the shift before it.
    still_to_come = (reopens - latest) / (reopens - last_call)
    return max(last_call - round(still_to_come * min(_SPREAD_OVER, length // 2)), ordered_at)


def is_short_notice(
    ordered_at: Instant, promised_at: Instant, policy: Policy, raised_at: Instant
) -> bool:
    """Whether an alert that is raised after checkout comes too late to give the whole notice."""
    if (notice := policy.notice) is None:
        return False
    if raised_at <= decision_time(ordered_at, promised_at, policy):
        return False
    return first_call(policy, raised_at) > promised_at - notice


def first_call(policy: Policy, raised_at: Instant) -> Instant:
    return hours.next_open(raised_at) if (hours := policy.hours) else raised_at


def next_look(
    ordered_at: Instant, promised_at: Instant, policy: Policy, now: Instant, *, waiting: bool
) -> Instant | None:
    """An order that is `waiting` has no final decision yet. None means that no look is left."""
    routine = None
    if policy.notice_minutes is not None:
        looks = (routine_look(ordered_at, promised_at, share) for share in LOOKS)
        routine = next((at for at in looks if at > now), None)
    if not waiting:
        return routine
    due = due_at(ordered_at, promised_at, policy)
    return due if routine is None else min(due, routine)


def routine_look(ordered_at: Instant, promised_at: Instant, share: float) -> Instant:
    return ordered_at + int((promised_at - ordered_at) * share)


def differs(old: Policy, new: Policy) -> bool:
    """Whether the waiting orders fall due at other times under the new policy."""
    names = ("notice_minutes", "calling_hours", "timezone")
    return any(getattr(old, name) != getattr(new, name) for name in names)


def of_each(
    rule: Callable[[Instant, Instant, Policy], Instant], orders: pl.DataFrame, policy: Policy
) -> pl.Series:
    """`due_at` or `decision_time`, for each order of a frame."""
    both = orders.select("ordered_at", "promised_at").iter_rows()
    return pl.Series([rule(placed, promise, policy) for placed, promise in both], dtype=pl.Int64)
