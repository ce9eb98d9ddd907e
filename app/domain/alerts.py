"""An alert's life: open, claimed by an agent, and then resolved by a call or closed by events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from app.domain import call_times
from app.domain.calls import INTERNAL, RESULTS, AlertEvent, Call, Result, Seat
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import MINUTE, Instant, Timestamp, to_text
from app.errors import Conflict

Status: TypeAlias = Literal["open", "claimed", "resolved", "closed"]
ClosedReason: TypeAlias = Literal[
    "delivered", "cancelled", "attempts_exhausted", "expired", "rescheduled", "withdrawn"
]

IN_QUEUE: tuple[Status, ...] = ("open", "claimed")

_CHANGED_BY_A_RESULT = (
    "status", "agent", "desk", "lease_expires_at", "wrap_up_until", "retry_at", "call_back_at",
    "attempts", "shared_attempts", "unanswered", "result", "reached_at", "closed_reason",
)  # fmt: skip


@dataclass(slots=True)
class Alert:
    """Each change returns the event that records it, or None if there was nothing to change."""

    order_id: str
    late_probability: float
    expected_saving: Annotated[float, Field(description="At the prices that are now in force")]
    ordered_at: Timestamp
    promised_at: Timestamp | None
    created_at: Timestamp
    updated_at: Timestamp
    status: Status = "open"
    agent: str | None = None
    lease_expires_at: Timestamp | None = None
    retry_at: Timestamp | None = None
    attempts: int = 0
    result: Annotated[Result | None, Field(description="Of the last call")] = None
    closed_reason: ClosedReason | None = None
    call_back_at: Annotated[Timestamp | None, Field(description="Agreed with the customer")] = None
    reached_at: Annotated[Timestamp | None, Field(description="The first time")] = None
    shared_attempts: Annotated[int, Field(description="Made in a related alert's call")] = 0
    by_hand: bool = False
    unanswered: Annotated[int, INTERNAL] = 0
    """Attempts in the present round."""
    desk: Annotated[str | None, INTERNAL] = None
    wrap_up_until: Annotated[Instant | None, INTERNAL] = None
    """The rest of the lease, if the alert closed during a call."""

    @property
    def is_live(self) -> bool:
        return self.status in IN_QUEUE

    @property
    def held_until(self) -> Instant | None:
        return self.lease_expires_at or self.wrap_up_until

    def is_held_by(self, seat: Seat, now: Instant) -> bool:
        return (self.held_until or 0) > now and self._is_with(seat)

    def is_held_against(self, seat: Seat, now: Instant) -> bool:
        return (self.held_until or 0) > now and not self._is_with(seat)

    def is_overtaken(self, seat: Seat) -> bool:
        """It closed during this agent's call, which was still made and still cost money."""
        return self.status == "closed" and self._is_with(seat)

    def catch_up(self, now: Instant) -> AlertEvent | None:
        """Apply what the passing of time has done."""
        if self.is_live and self._has_expired(now):
            return self.close("expired", now)
        if self.held_until is None or self.held_until > now:
            return None
        event, self.wrap_up_until = AlertEvent(now, "lease_expired", self.agent), None
        if self.is_live:
            self._reopen()
        return event

    def claim(self, seat: Seat, policy: Policy, now: Instant) -> AlertEvent:
        self._must_be_free_for(seat)
        action = "renewed" if self.status == "claimed" else "claimed"
        self.status, (self.agent, self.desk) = "claimed", seat
        self.extend_hold(policy, now)
        return AlertEvent(now, action, seat.agent)

    def extend_hold(self, policy: Policy, now: Instant) -> None:
        until = now + round(policy.lease_minutes * MINUTE)
        if self.status == "claimed":
            self.lease_expires_at = until
        else:
            self.wrap_up_until = until

    def release(
        self, seat: Seat, now: Instant, *, action: str = "released", note: str | None = None
    ) -> AlertEvent | None:
        if self.is_overtaken(seat):
            self._let_go()
            return AlertEvent(now, action, seat.agent, note)
        self._must_be_free_for(seat)
        if self.status == "open":
            return AlertEvent(now, "note", seat.agent, note) if note else None
        self._reopen()
        return AlertEvent(now, action, seat.agent, note)

    def has_result(
        self, seat: Seat, call: Call, attempt: int | None, history: Sequence[AlertEvent]
    ) -> bool:
        """Whether this only repeats the last result. Calls differ by their number."""
        last = next((e for e in reversed(history) if e.action in (*RESULTS, "undone")), None)
        if not last or (last.agent, last.action) != (seat.agent, call.result):
            return False
        if call.call_back_at not in (None, last.call_back_at):
            return False
        if call.result != "dismissed" and attempt == self.attempts:
            return True
        is_finished = not self.is_live and not self.is_overtaken(seat)
        return call.result != "no_answer" and (is_finished or call.call_back_at is not None)

    def resolve(
        self, seat: Seat, call: Call, policy: Policy, now: Instant, *, shared: bool = False
    ) -> AlertEvent:
        """A `shared` call was made for a related alert, and is paid for there."""
        if not (call.rang_in or self.is_overtaken(seat)) or self.is_live:
            self._must_be_free_for(seat)
        self._count(call, now, shared=shared)
        self._let_go()
        if self.is_live or ((call.rang_in or call.call_back_at) and self.can_be_called_back):
            # Only the alert's own call, answered or dismissed, ends a call-back before its time.
            is_aside = shared or call.rang_in or call.result == "no_answer"
            owed = self.call_back_at if is_aside and (self.call_back_at or 0) > now else None
            self._move_on(seat, call.result, call.call_back_at or owed, policy, now)
        return AlertEvent(now, call.result, seat.agent, call.note, call.call_back_at)

    @property
    def can_be_called_back(self) -> bool:
        return self.closed_reason not in ("delivered", "cancelled")

    def before_a_result(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _CHANGED_BY_A_RESULT}

    def undo(self, seat: Seat, before: Mapping[str, Any], now: Instant) -> AlertEvent:
        for name, value in before.items():
            setattr(self, name, value)
        return AlertEvent(now, "undone", seat.agent)

    def hold_again(self, seat: Seat, policy: Policy, now: Instant) -> None:
        if self.is_live:
            self._reopen()
            self.claim(seat, policy, now)
        elif self.is_overtaken(seat):
            self.extend_hold(policy, now)

    def wait_with(self, other: "Alert", policy: Policy, now: Instant) -> AlertEvent | None:
        """Wait as long as the same customer's other alert does, unless that would be too late."""
        until = other.retry_at or 0
        if self.status != "open" or self.call_back_at or until <= max(now, self.retry_at or 0):
            return None
        if self._has_expired(call_times.first_chance(until, policy)):
            return None
        self.retry_at = until
        return AlertEvent(now, "waits_with_related")

    def close(self, reason: ClosedReason, now: Instant) -> AlertEvent | None:
        if not self.is_live:
            return None
        self.status, self.closed_reason, self.wrap_up_until = "closed", reason, self.held_until
        self.lease_expires_at = self.retry_at = self.call_back_at = None
        return AlertEvent(now, reason)

    def reopen(self, action: str, now: Instant) -> AlertEvent:
        """Start again, with a new round of attempts. A call that is under way keeps its hold."""
        if self.held_until and self.held_until > now:
            self.status, self.closed_reason = "claimed", None
            self.lease_expires_at, self.wrap_up_until = self.held_until, None
        else:
            self._reopen()
        self.retry_at, self.unanswered = self.call_back_at, 0
        return AlertEvent(now, action)

    def raise_again(self, now: Instant) -> AlertEvent:
        """The model alerts on an order that an agent has already dealt with by hand."""
        if self.is_live or self.reached_at:
            return AlertEvent(now, "raised_again")
        return self.reopen("raised_again", now)

    def raise_by_hand(self, agent: str, note: str | None, now: Instant) -> AlertEvent:
        self.by_hand = True
        self.reopen("raised_by_hand", now)
        return AlertEvent(now, "raised_by_hand", agent, note)

    def apply_outcome(self, outcome: Outcome, now: Instant) -> AlertEvent | None:
        """Closes the alert of an order that has ended, and reopens it if that is taken back."""
        if outcome.ending:
            return self.close(outcome.ending, now)
        if self.closed_reason in ("delivered", "cancelled") and self._needs_a_call():
            return self.reopen("outcome_retracted", now)
        return None

    def move_promise(
        self, promise: Instant, by: str, now: Instant, *, ended: bool, by_customer: bool = False
    ) -> AlertEvent:
        """A customer who chose the new promise needs no warning, but a call that is owed stays."""
        self.promised_at = promise
        if by_customer and not (self.call_back_at or self.by_hand):
            self.close("rescheduled", now)
        if self.closed_reason in ("expired", "attempts_exhausted"):
            if by_customer:
                self.closed_reason = "rescheduled"
            elif not ended and self._needs_a_call() and promise > now:
                self.reopen("promise_moved", now)
        return AlertEvent(now, "promise_moved", by)

    def correct_contact(self, by: str, now: Instant, *, worth_trying: bool) -> AlertEvent:
        """A new number is worth trying at once, however often the old one was tried."""
        is_spent = self.closed_reason == "attempts_exhausted" and not self._has_expired(now)
        if worth_trying and (self.is_live or is_spent):
            self.reopen("contact_changed", now)
        return AlertEvent(now, "contact_changed", by)

    def take_back_expiry(self, outcome: Outcome, now: Instant) -> AlertEvent:
        """For one that expired although its promise is still ahead: the clock was wrong."""
        needs_a_call, event = self._needs_a_call(), self.reopen("expiry_taken_back", now)
        if not self.apply_outcome(outcome, now) and not needs_a_call:
            self._let_go()
            self.status = "resolved"
        return event

    def _count(self, call: Call, now: Instant, *, shared: bool) -> None:
        self.result = call.result
        if call.result != "dismissed":
            self.attempts += 1
            self.shared_attempts += shared
        self.unanswered = self.unanswered + 1 if call.result == "no_answer" else 0
        if call.result == "reached":
            self.reached_at = self.reached_at or now

    def _move_on(
        self, seat: Seat, result: Result, call_back_at: Instant | None, policy: Policy, now: Instant
    ) -> None:
        self._reopen()
        if call_back_at:
            self.retry_at = self.call_back_at = call_back_at
        elif result != "no_answer":
            self.status, self.agent = "resolved", seat.agent
            self.retry_at = self.call_back_at = None
        elif self.unanswered < policy.max_attempts:
            self.retry_at = now + round(policy.retry_minutes * MINUTE)
        else:
            self.unanswered, self.call_back_at = 0, None
            self.retry_at = call_times.next_round(self.attempts, self.promised_at, policy, now)
            if self.retry_at is None or (self.reached_at and not self.by_hand):
                self.close("attempts_exhausted", now)

    def _has_expired(self, now: Instant) -> bool:
        outlives_promise = self.by_hand or self.call_back_at is not None
        return not outlives_promise and self.promised_at is not None and self.promised_at < now

    def _needs_a_call(self) -> bool:
        return self.result in (None, "no_answer")

    def _is_with(self, seat: Seat) -> bool:
        return self.agent == seat.agent and (
            self.desk == seat.desk or not (self.desk and seat.desk)
        )

    def _let_go(self) -> None:
        self.agent = self.desk = self.lease_expires_at = self.wrap_up_until = None

    def _reopen(self) -> None:
        self._let_go()
        self.status, self.closed_reason = "open", None

    def _must_be_free_for(self, seat: Seat) -> None:
        if not self.is_live:
            why = self.closed_reason or self.result
            raise Conflict(f"This alert is already {self.status} ({why}). Take the next one.")
        if self.lease_expires_at is not None and not self._is_with(seat):
            until = to_text(self.lease_expires_at)
            raise Conflict(f"{self.agent} holds this alert until {until}. Take the next one.")
