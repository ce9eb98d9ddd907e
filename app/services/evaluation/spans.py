"""The days that a page shows, when nobody has chosen any."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from app.domain import times
from app.services.shared.installation import Installation
from app.store import periods

_USUAL_LENGTHS = (30, 7)
_ORDERS_AT_A_GLANCE = 100_000


@dataclass(frozen=True)
class Span:
    """Business days, with both ends included."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> Self:
        return cls(last - timedelta(days=days - 1), last)


def latest_day(installation: Installation) -> date:
    """Of the newest order, so that a replayed history opens on its own days."""
    with installation.database.read() as connection:
        latest = periods.last_placed(connection)
    return times.local_day(latest or times.now(), installation.policy.timezone)


def usual(installation: Installation, last: date) -> Span:
    """A month. If that has too many orders to open quickly, a week or two days."""
    with installation.database.read() as connection:
        affordable = periods.start_of_last(connection, _ORDERS_AT_A_GLANCE)
    earliest = times.local_day(affordable, installation.policy.timezone)
    spans = (Span.ending(last, days) for days in _USUAL_LENGTHS)
    return next((span for span in spans if span.first > earliest), Span.ending(last, 2))
