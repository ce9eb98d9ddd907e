"""Time. An instant is whole microseconds since the epoch; a day is the business's local day."""

import time
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo, available_timezones, reset_tzpath

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, PlainSerializer, WithJsonSchema

Instant: TypeAlias = int

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
CLOCK_SKEW = 5 * MINUTE
YEARS = range(1971, 2200)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DATE_LENGTH = len("2027-01-31")
# Every zone changes its offset on a quarter hour.
_QUARTER = 15 * MINUTE

# Zone data comes from the tzdata package alone. The operating system's copy may be older, and may
# differ between the machine that trains a model and the one that serves it.
reset_tzpath(())


def now() -> Instant:
    return time.time_ns() // 1000


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + instant * _MICROSECOND


def to_text(instant: Instant) -> str:
    return to_datetime(instant).isoformat().replace("+00:00", "Z")


def to_instant(moment: datetime, zone: str) -> Instant:
    """A time with no offset is local to `zone`.

    At a clock change, one that occurs twice takes the earlier reading, and one that never occurs
    takes the next valid time.
    """
    if moment.tzinfo is not None:
        return (moment - _EPOCH) // _MICROSECOND
    return from_wall_clock((moment.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND, zone)


def from_wall_clock(wall: int, zone: str) -> Instant:
    """The inverse of `wall_clock`, for one time. Clock changes are read as in `to_instant`."""
    start, exists = _local_quarter(wall // _QUARTER, zone)
    return start + wall % _QUARTER if exists else start


@lru_cache(maxsize=4096)
def day_start(day: date, zone: str) -> Instant:
    return to_instant(datetime.combine(day, datetime.min.time()), zone)


@lru_cache(maxsize=4096)
def day_end(day: date, zone: str) -> Instant:
    """The last instant of the day: what a promise given as a date means."""
    return day_start(day + timedelta(days=1), zone) - 1


def utc_offset(instant: Instant, zone: str) -> int:
    return _offset(instant // _QUARTER, zone)


def local_day(instant: Instant, zone: str) -> date:
    return _EPOCH.date() + timedelta(days=(instant + _offset(instant // _QUARTER, zone)) // DAY)


def wall_clock(instants: Sequence[Instant] | NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    """Microseconds since local midnight of 1 January 1970, a Thursday."""
    utc = np.asarray(instants, dtype=np.int64)
    offsets = [_offset(quarter, zone) for quarter in (utc // _QUARTER).tolist()]
    return utc + np.array(offsets, dtype=np.int64)


# Cached, because orders that arrive together mostly have the same times and promises.
@lru_cache(maxsize=1024)
def parse_time(text: str, zone: str) -> Instant:
    """Read an ISO 8601 time. A date alone means the start of that day."""
    return to_instant(_read_iso(text), zone)


@lru_cache(maxsize=1024)
def parse_deadline(text: str, zone: str, *, midnight_is_date: bool = False) -> Instant:
    """Read an ISO 8601 time. A date alone runs to the end of that day."""
    moment = _read_iso(text)
    if len(text) <= _DATE_LENGTH or (midnight_is_date and moment.time() == datetime.min.time()):
        return day_end(moment.date(), zone)
    instant = to_instant(moment, zone)
    if midnight_is_date and instant == day_start(day := local_day(instant, zone), zone):
        return day_end(day, zone)
    return instant


def parse_promise(text: str, zone: str, ordered_at: Instant, *, midnight_is_date: bool) -> Instant:
    promise = parse_deadline(text, zone, midnight_is_date=midnight_is_date)
    if promise < ordered_at:
        raise ValueError(f"{text} is before the order was placed ({to_text(ordered_at)})")
    return promise


def parse_past(text: str, zone: str, clock: Instant) -> Instant:
    """Read the time of something that has already happened."""
    instant = parse_time(text, zone)
    if instant > clock + CLOCK_SKEW:
        raise ValueError(f"{text} is over five minutes ahead of the clock; check its time zone")
    return instant


def parse_outcome(text: str, zone: str, clock: Instant) -> Instant:
    """A date alone is read as the end of its day, because only by then had it surely happened."""
    start = parse_past(text, zone, clock)
    return parse_deadline(text, zone) if len(text) <= _DATE_LENGTH else start


def is_day_end(instant: Instant, zone: str) -> bool:
    """Whether it was given as a date."""
    return instant % SECOND == SECOND - 1 and instant == day_end(local_day(instant, zone), zone)


def _read_iso(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            "must be an ISO 8601 date or time, such as 2027-01-31 or 2027-01-31T14:05:00+07:00"
        ) from None
    if moment.year not in YEARS:
        raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
    return moment


@lru_cache(maxsize=65_536)
def _offset(quarter: int, zone: str) -> int:
    offset = to_datetime(quarter * _QUARTER).astimezone(ZoneInfo(zone)).utcoffset()
    return (offset or timedelta()) // _MICROSECOND


@lru_cache(maxsize=65_536)
def _local_quarter(quarter: int, zone: str) -> tuple[Instant, bool]:
    """When a quarter hour of the wall clock starts, and whether the clock shows it at all."""
    wall = quarter * _QUARTER
    start = to_instant(to_datetime(wall).replace(tzinfo=ZoneInfo(zone)), zone)
    if start + _offset(start // _QUARTER, zone) == wall:
        return start, True
    return _local_quarter(quarter + 1, zone)[0], False


def known_zone(name: str) -> str:
    if name not in zones():
        raise ValueError(f"{name!r} is not a time zone; use a name such as Asia/Ho_Chi_Minh")
    return name


zones = cache(available_timezones)

TimeZone = Annotated[str, AfterValidator(known_zone)]
Timestamp = Annotated[
    Instant,
    PlainSerializer(to_text, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
"""An instant in code, and ISO 8601 text in an answer."""
