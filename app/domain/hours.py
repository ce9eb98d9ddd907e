"""When the call centre is at work."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Annotated, Generic, NamedTuple, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from app.domain.times import Instant, local_day, to_instant

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
CLOSED = "closed"
Value = TypeVar("Value")

_HOURS = re.compile(r"([01]?\d|2[0-3]):([0-5]\d) ?[-–] ?([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)")
_MINUTES_A_DAY = 24 * 60


@with_config(ConfigDict(extra="forbid"))
class Week(TypedDict, Generic[Value]):
    mon: Value
    tue: Value
    wed: Value
    thu: Value
    fri: Value
    sat: Value
    sun: Value


def _one_spelling(written: str) -> str:
    if written.strip().lower() == CLOSED:
        return CLOSED
    if not (match := _HOURS.fullmatch(written.strip())):
        raise ValueError('must be hours such as "08:00-20:00", or "closed"')
    opens, closes = f"{match[1]:0>2}:{match[2]}", f"{match[3]:0>2}:{match[4]}"
    if opens == closes:
        raise ValueError('opens and closes at the same time. Write "00:00-24:00" or "closed"')
    return f"{opens}-{closes}"


def _sometimes_open(week: Week[str]) -> Week[str]:
    if set(week.values()) == {CLOSED}:
        raise ValueError("must be open on at least one day")
    return week


DayHours = Annotated[
    str,
    AfterValidator(_one_spelling),
    Field(description='"08:00-20:00" or "closed". "18:00-02:00" runs into the next day'),
]
Calls = Annotated[int, Field(ge=0, le=10**9)]
WeekCalls = Week[Calls]
WeekHours = Annotated[Week[DayHours], AfterValidator(_sometimes_open)]


class Shift(NamedTuple):
    """From `opens` up to, but not including, `closes`."""

    opens: Instant
    closes: Instant


class CallingHours:
    def __init__(self, week: Mapping[str, object], zone: str) -> None:
        self._week = [str(week[name]) for name in WEEKDAYS]
        self._zone = zone

    def is_open(self, at: Instant) -> bool:
        return self.next_open(at) == at

    def next_open(self, at: Instant) -> Instant:
        """The first moment, from `at` on, when a call can be made."""
        return max(at, self.next_shift(at).opens)

    def next_shift(self, at: Instant) -> Shift:
        """The shift that is under way, or else the next one."""
        return next(shift for shift in self._shifts(at, range(-1, 16)) if at < shift.closes)

    def last_shift(self, at: Instant) -> Shift:
        """The latest shift that had opened by then."""
        return next(shift for shift in self._shifts(at, range(0, -16, -1)) if shift.opens <= at)

    def _shifts(self, at: Instant, offsets: range) -> Iterator[Shift]:
        today = local_day(at, self._zone)
        for day in (today + timedelta(days=offset) for offset in offsets):
            if shift := _shift(self._week[day.weekday()], day, self._zone):
                yield shift


@lru_cache(maxsize=4096)
def _shift(hours: str, day: date, zone: str) -> Shift | None:
    if hours == CLOSED:
        return None
    opens, closes = (int(clock[:2]) * 60 + int(clock[3:]) for clock in hours.split("-"))
    midnight = datetime.combine(day, time())
    ends = (opens, closes if closes > opens else closes + _MINUTES_A_DAY)
    shift = Shift(*(to_instant(midnight + timedelta(minutes=each), zone) for each in ends))
    # A shift may lie wholly in the hour that a clock change skips.
    return shift if shift.opens < shift.closes else None
