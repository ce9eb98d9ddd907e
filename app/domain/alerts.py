"""An alert's life: open, claimed by an agent, and then resolved by a call or closed by events."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import MINUTE, Instant, Timestamp, to_text
from app.errors import Conflict

Status: TypeAlias = Literal["open", "claimed", "resolved", "closed"]
Result: TypeAlias = Literal["reached", "no_answer", "dismissed"]
ClosedReason: TypeAlias = Literal["delivered", "cancelled", "attempts_exhausted", "expired"]

IN_QUEUE: tuple[Status, ...] = ("open", "claimed")


@dataclass(frozen=True, slots=True)
class AlertEvent:
    """Who did what, and when. With no `agent`, the clock or the order system did it."""

    at: Timestamp
    action: str
    agent: str | None = None
    note: str | None = None


@dataclass(slots=True)
class Alert:
    """Each change returns the event that records it, or None if there was nothing to change."""

    order_id: str
    late_probability: float
    expected_saving: float
    ordered_at: Timestamp
    promised_at: Timestamp | None
    created_at: Timestamp
    updated_at: Timestamp
    status: Status = "open"
    agent: str | None = None
    lease_expires_at: Timestamp | None = None
    retry_at: Timestamp | None = None
    attempts: int = 0
    result: Result | None = None
    closed_reason: ClosedReason | None = None

    def catch_up(self, now: Instant) -> AlertEvent | None:
        """Apply what the passing of time has done."""
        if self.promised_at is not None and self.promised_at < now:
            return self.close("expired", now)
        if self.lease_expires_at is not None and self.lease_expires_at <= now:
            holder = self.agent
            self._reopen()
            return AlertEvent(now, "lease_expired", holder)
        return None

    def claim(self, agent: str, policy: Policy, now: Instant) -> AlertEvent:
        self._must_be_free_for(agent)
        action = "renewed" if self.status == "claimed" else "claimed"
        self.status, self.agent = "claimed", agent
        self.lease_expires_at = now + round(policy.lease_minutes * MINUTE)
        return AlertEvent(now, action, agent)

    def release(self, agent: str, now: Instant) -> AlertEvent | None:
        self._must_be_free_for(agent)
        if self.status == "open":
            return None
        self._reopen()
        return AlertEvent(now, "released", agent)

    def has_result(
        self, agent: str, result: Result, attempt: int | None, history: list[AlertEvent]
    ) -> bool:
        """Whether this only repeats the last result. Unanswered calls differ by their number."""
        calls = [(e.agent, e.action) for e in history if e.action in get_args(Result)]
        return calls[-1:] == [(agent, result)] and (
            result != "no_answer" or attempt == self.attempts
        )

    def resolve(
        self,
        agent: str,
        result: Result,
        policy: Policy,
        now: Instant,
        *,
        note: str | None = None,
        retry_at: Instant | None = None,
    ) -> AlertEvent:
        # A call that was under way when the alert closed was still made, and still cost money.
        overtaken = self.status == "closed" and self.agent == agent
        if not overtaken:
            self._must_be_free_for(agent)
        self.result = result
        self.attempts += result != "dismissed"
        self.agent = self.lease_expires_at = self.retry_at = None
        if not overtaken:
            self._move_on(agent, policy, retry_at or now + round(policy.retry_minutes * MINUTE))
        return AlertEvent(now, result, agent, note)

    def close(self, reason: ClosedReason, now: Instant) -> AlertEvent | None:
        if self.status not in IN_QUEUE:
            return None
        self.status, self.closed_reason = "closed", reason
        self.lease_expires_at = self.retry_at = None
        return AlertEvent(now, reason)

    def apply_outcome(self, outcome: Outcome, now: Instant) -> AlertEvent | None:
        """Closes the alert of an order that has ended, and reopens it if that is taken back."""
        if outcome.ending:
            return self.close(outcome.ending, now)
        if self.closed_reason not in ("delivered", "cancelled") or not self._is_unwarned():
            return None
        self._reopen()
        return AlertEvent(now, "outcome_retracted")

    def move_promise(self, promise: Instant, by: str, now: Instant, *, ended: bool) -> AlertEvent:
        self.promised_at = promise
        if self.closed_reason == "expired" and promise > now and self._is_unwarned() and not ended:
            self._reopen()
        return AlertEvent(now, "promise_moved", by)

    def correct_contact(self, by: str, now: Instant) -> AlertEvent:
        """A new number is worth trying at once."""
        self.retry_at = None
        return AlertEvent(now, "contact_changed", by)

    def _move_on(self, agent: str, policy: Policy, retry_at: Instant) -> None:
        if self.result != "no_answer":
            self.status, self.agent = "resolved", agent
        elif self.attempts >= policy.max_attempts:
            self.status, self.closed_reason = "closed", "attempts_exhausted"
        else:
            self.status, self.retry_at = "open", retry_at

    def _is_unwarned(self) -> bool:
        return self.result in (None, "no_answer")

    def _reopen(self) -> None:
        self.status = "open"
        self.agent = self.lease_expires_at = self.closed_reason = None

    def _must_be_free_for(self, agent: str) -> None:
        if self.status not in IN_QUEUE:
            why = self.closed_reason or self.result
            raise Conflict(f"This alert is already {self.status} ({why}). Take the next one.")
        if self.lease_expires_at is not None and self.agent != agent:
            until = to_text(self.lease_expires_at)
            raise Conflict(f"{self.agent} holds this alert until {until}. Take the next one.")
