"""How an order ended, and which report of that stands when there are several."""

from typing import Any, Literal, NamedTuple, Self

from app.domain.times import CLOCK_SKEW, Instant


class Outcome(NamedTuple):
    """With neither time, the order is still on its way."""

    delivered_at: Instant | None = None
    cancelled_at: Instant | None = None
    known_through: Instant | None = None
    """The watermark of the history file that it is from. None if the order system reports on it."""

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(row.delivered_at, row.cancelled_at, row.known_through)

    @property
    def ended_at(self) -> Instant | None:
        return self.delivered_at or self.cancelled_at

    @property
    def ending(self) -> Literal["delivered", "cancelled"] | None:
        if self.delivered_at is not None:
            return "delivered"
        return None if self.cancelled_at is None else "cancelled"

    def has_times_of(self, other: "Outcome") -> bool:
        return (self.delivered_at, self.cancelled_at) == (other.delivered_at, other.cancelled_at)

    def is_before(self, ordered_at: Instant | None) -> bool:
        """Then it is a mistake, or belongs to an older order with the same id."""
        return bool(ordered_at and self.ended_at and self.ended_at < ordered_at - CLOCK_SKEW)


def merge(
    stored: Outcome, reported: Outcome, *, ordered_at: Instant | None, may_retract: bool = False
) -> Outcome:
    """The outcome to keep.

    The order system overrules a file, and its later report overrules its earlier one. Of two files,
    the one that was exported later stands. A report with no time removes a stored time only if it
    `may_retract`, because a blank cell may come from an old export.
    """
    if reported.is_before(ordered_at):
        return stored
    if stored.known_through and reported.known_through:
        return reported if reported.known_through >= stored.known_through else stored
    overrules = not reported.known_through and (reported.ended_at or may_retract)
    if stored.ended_at and (not overrules or reported.has_times_of(stored)):
        return stored
    return Outcome(reported.delivered_at, reported.cancelled_at)
