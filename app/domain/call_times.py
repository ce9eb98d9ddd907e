"""When a customer is rung again: at an agreed time, or in a later round of attempts."""

import re
from datetime import datetime, time, timedelta

from app.domain import times
from app.domain.policy import Policy
from app.domain.times import DAY, MINUTE, Instant

# "14:30", typed twenty seconds after that time, means now and not tomorrow.
_JUST_NOW = MINUTE
_FURTHEST_DAYS = 366
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")


def first_chance(at: Instant, policy: Policy) -> Instant:
    """The first moment, from then on, when the call centre is at work."""
    return hours.next_open(at) if (hours := policy.hours) else at


def next_round(
    attempts: int, promise: Instant | None, policy: Policy, now: Instant
) -> Instant | None:
    """When to try again after a round with no answer. None if the promise comes first.

    The rests are a day, two, four and so on, so that a dead number costs only a few rounds.
    """
    if promise is None:
        return None
    rounds = max(attempts // policy.max_attempts, 1)
    rest = max(DAY, min(DAY << (rounds - 1), promise - now - DAY))
    again = first_chance(now + rest, policy)
    return again if again < promise else None


def read_call_back(text: str, zone: str, now: Instant) -> Instant:
    """An ISO 8601 time, or a time of day, which means the next time that the clock shows it."""
    if not (match := _TIME_OF_DAY.fullmatch(text.strip())):
        return times.parse_time(text, zone)
    hour, minute, second = (int(part or 0) for part in match.groups())
    clock, today = time(hour, minute, second), times.local_day(now, zone)
    days = (today + timedelta(days=ahead) for ahead in (-1, 0, 1))
    moments = (times.to_instant(datetime.combine(day, clock), zone) for day in days)
    return next(moment for moment in moments if moment >= now - _JUST_NOW)


def check_call_back(at: Instant, now: Instant) -> None:
    if at < now - _JUST_NOW:
        raise ValueError(f"{times.to_text(at)} is in the past")
    if at > now + _FURTHEST_DAYS * DAY:
        raise ValueError(f"{times.to_text(at)} is more than a year ahead")
