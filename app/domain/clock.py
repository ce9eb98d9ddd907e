"""How far to trust the wall clock.

From the inside, a clock that jumps ahead looks just like the end of an outage. So work goes on by
the new time at once, and is taken back if the clock returns. What cannot be taken back goes by the
settled time, which follows a jump only when the new time has lasted.
"""

from typing import NamedTuple, Self

from app.domain.times import CLOCK_SKEW, HOUR, MINUTE, Instant

JUMP = CLOCK_SKEW + MINUTE
"""Two readings that differ by more than this are from different clocks."""
TRUSTED_AFTER = HOUR


def agree(one: Instant, other: Instant) -> bool:
    return abs(one - other) <= JUMP


class ClockRecord(NamedTuple):
    """What the serving processes together have seen of their clocks."""

    trusted_at: Instant
    """The latest reading of a clock that is trusted."""
    read_at: Instant
    """The latest reading of any clock."""
    steady_since: Instant
    """The first reading after the last jump. Replicas that disagree keep renewing it."""
    reached: Instant
    """The furthest time at which work has been done, and not taken back."""

    @classmethod
    def first(cls, now: Instant) -> Self:
        return cls(now, now, now, now)

    def after_reading(self, now: Instant) -> Self:
        steady_since = self.steady_since if agree(now, self.read_at) else now
        record = self._replace(read_at=now, steady_since=steady_since)
        if self.trusts(now):
            return record._replace(trusted_at=now)
        if now - steady_since < TRUSTED_AFTER:
            return record
        # What was done under the old trusted time stands, even if that time was later.
        return record._replace(trusted_at=now, reached=now)

    def trusts(self, now: Instant) -> bool:
        return agree(now, self.trusted_at)

    def settled(self, now: Instant) -> Instant:
        """A time that has surely come."""
        return now if self.trusts(now) else min(now, self.trusted_at)

    def horizon(self, now: Instant) -> Instant:
        """A time that has surely not come. A slow clock does not bring it nearer."""
        return max(now, self.trusted_at) + JUMP
