"""A span of time, as people ask for one."""

from dataclasses import dataclass
from datetime import date
from typing import Self

from app.domain.times import Instant, day_end, day_start, is_day_end, parse_deadline, parse_time
from app.errors import BadInput

_END_OF_TIME = 2**62


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: Instant = 0
    end: Instant = _END_OF_TIME

    @classmethod
    def parse(cls, start: str | None, end: str | None, zone: str) -> Self:
        """From `from` and `to`. A date stands for its whole business day, at either end."""
        with BadInput.naming("from"):
            first = parse_time(start, zone) if start else 0
        with BadInput.naming("to"):
            last = parse_deadline(end, zone) if end else _END_OF_TIME
        if last < first:
            raise BadInput.at("to", "is before from")
        if end and is_day_end(last, zone):
            last += 1
        return cls(first, last)

    @classmethod
    def until(cls, start: str | None, until: str | None, zone: str) -> Self:
        """From `--from` and `--until`, which stops before its day begins."""
        with BadInput.naming("until"):
            end = parse_time(until, zone) if until else _END_OF_TIME
        return cls(cls.parse(start, None, zone).start, end)

    @classmethod
    def of_days(cls, first: date, last: date, zone: str) -> Self:
        return cls(day_start(first, zone), day_end(last, zone) + 1)

    @property
    def is_everything(self) -> bool:
        return self == Period()

    @property
    def is_empty(self) -> bool:
        return self.start >= self.end
