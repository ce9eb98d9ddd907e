"""What an agent can say to the customer about an order."""

from collections.abc import Callable
from dataclasses import dataclass

from app.domain import times
from app.domain.outcomes import Outcome
from app.domain.outlook import Outlook
from app.domain.times import DAY, MINUTE, Instant

# The console translates these, so each is a whole sentence with named places for its values.
SENTENCES = {
    "delivered": "Your order {order} was delivered: {at}.",
    "cancelled": "Your order {order} was cancelled: {at}.",
    "overdue": "We are sorry: we promised your order {order} by {promise}, and it is overdue.",
    "postponed": "We are sorry: we have had to move your order {order} to {promise}.",
    "at_risk": "We are sorry: we promised your order {order} by {promise}, and it may be late.",
    "at_risk_no_promise": "We are sorry: your order {order} may be late.",
    "promised": "Your order {order} is promised by {promise}.",
    "last_event": "The latest news is “{event}”, from {at}.",
    "expected": "We now expect it around {expected}, and very likely by {latest}.",
    "expected_around": "We now expect it around {expected}.",
    "no_estimate": "We do not have a new time yet.",
}

_ROUNDING = 5 * MINUTE
_SAID_AS_A_DAY = 2 * DAY


@dataclass(frozen=True, kw_only=True)
class Situation:
    order_id: str
    promise: Instant | None
    is_postponed: bool
    is_at_risk: bool
    outcome: Outcome
    last_event: tuple[str, Instant] | None
    """Its label and its time."""
    outlook: Outlook | None


@dataclass(frozen=True)
class Line:
    code: str
    values: dict[str, str | Instant]

    def said(self, moment: Callable[[Instant], str], translate: Callable[[str], str] = str) -> str:
        values = {n: moment(v) if isinstance(v, int) else v for n, v in self.values.items()}
        return translate(SENTENCES[self.code]).format_map(values)


def lines(situation: Situation, zone: str, now: Instant) -> list[Line]:
    order, promise, outcome = situation.order_id, situation.promise, situation.outcome
    if outcome.ending and outcome.ended_at:
        return [Line(outcome.ending, {"order": order, "at": outcome.ended_at})]
    if promise is None:
        return [Line("at_risk_no_promise", {"order": order})] if situation.is_at_risk else []
    code = "at_risk" if situation.is_at_risk else "promised"
    code = "overdue" if promise < now else "postponed" if situation.is_postponed else code
    said = [Line(code, {"order": order, "promise": promise})]
    if situation.last_event:
        label, at = situation.last_event
        said.append(Line("last_event", {"event": label, "at": at}))
    # The model knows nothing of a postponement, so it would contradict the new promise.
    if code != "postponed":
        expected = _expected(situation.outlook, times.is_day_end(promise, zone), zone, now)
        if expected or code != "promised":
            said.append(expected or Line("no_estimate", {}))
    return said


def in_english(said: list[Line], zone: str) -> str:
    def moment(at: Instant) -> str:
        wall = times.to_datetime(int(times.wall_clock([at], zone)[0]))
        day = f"{wall.day} {wall:%B}"
        return day if times.is_day_end(at, zone) else f"{day} at {wall:%H:%M}"

    return " ".join(line.said(moment) for line in said)


def _expected(outlook: Outlook | None, in_days: bool, zone: str, now: Instant) -> Line | None:
    """Never a time that has already passed, and never more exact than it deserves."""
    if not outlook or not outlook.expected_at:
        return None
    in_days = in_days or outlook.expected_at - now > _SAID_AS_A_DAY

    def rounded(at: Instant) -> Instant:
        return times.day_end(times.local_day(at, zone), zone) if in_days else at + -at % _ROUNDING

    expected, latest = rounded(outlook.expected_at), rounded(outlook.expected_by or 0)
    if expected < now:
        return None
    if latest <= expected:
        return Line("expected_around", {"expected": expected})
    return Line("expected", {"expected": expected, "latest": latest})
