"""Who makes a call, what comes of it, and the history that records it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_args

from pydantic import Field

from app.domain.times import Instant, Timestamp

Result: TypeAlias = Literal["reached", "no_answer", "dismissed"]

RESULTS: tuple[Result, ...] = get_args(Result)
INTERNAL = Field(exclude=True)
"""For a field that is in no answer and in no webhook message."""


class Seat(NamedTuple):
    """Who is working. `desk` tells two agents with one name apart; a caller of the API has none."""

    agent: str
    desk: str | None = None


@dataclass(frozen=True, slots=True)
class Call:
    result: Result
    note: str | None = None
    call_back_at: Instant | None = None
    rang_in: bool = False
    """The customer made the call, so even a finished alert takes its result."""


@dataclass(frozen=True, slots=True)
class AlertEvent:
    """Who did what, and when. With no `agent`, the clock or the order system did it."""

    at: Timestamp
    action: str
    agent: str | None = None
    note: str | None = None
    call_back_at: Timestamp | None = None
    before: Annotated[str | None, INTERNAL] = None
    """Of a result: what undoing it puts back, as JSON."""


def last_change(history: Sequence[AlertEvent]) -> AlertEvent | None:
    """A note changes nothing, so it does not count."""
    return next((event for event in reversed(history) if event.action != "note"), None)


def undoable(history: Sequence[AlertEvent], seat: Seat) -> AlertEvent | None:
    """The agent's own result, if nothing has happened to the alert since."""
    last = last_change(history)
    return last if last and last.before and last.agent == seat.agent else None
