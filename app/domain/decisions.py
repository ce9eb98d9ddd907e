"""Whether an order alerts. `decide` is the only place where that is worked out."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from app.domain import schedule
from app.domain.orders import Order
from app.domain.pacing import CallBudget, WantedCall
from app.domain.policy import Policy
from app.domain.times import Instant

HeldBack: TypeAlias = Literal["capacity", "control", "shadow", "closed", "waiting"]
WatchStatus: TypeAlias = Literal["waiting", "following", "done"]
"""A watched order waits for its final decision. If it is under the threshold then, it is still
followed, in case it becomes certain to be late."""

NEAR_CERTAIN = 0.98
"""From this probability on, waiting can hardly save the call, and a late warning still helps."""


class Verdict(NamedTuple):
    threshold: float
    alert: bool = False
    held_back: HeldBack | None = None
    """Why an order that is at or over the threshold does not alert."""
    is_final: bool = True
    watch: WatchStatus | None = None
    """What the order's status becomes. None for an order that is not watched."""
    short_notice: bool = False
    counts_at: Instant | None = None
    """When the daily cap counts it. Set for every final verdict at or over the threshold."""

    def record_in(self, budget: CallBudget | None, order: Order, probability: float) -> None:
        if budget and self.counts_at:
            is_made = uses_a_call(self.alert, self.held_back)
            budget.record(WantedCall(self.counts_at, probability, order.prices, is_made))


@dataclass(slots=True, kw_only=True)
class Decision:
    """A verdict on one order, with what it was based on."""

    order_id: str
    decided_at: Instant
    late_probability: float
    threshold: float
    alert: bool
    held_back: HeldBack | None
    policy_version: int
    model_version: str
    short_notice: bool = False
    warnings: list[str] = field(default_factory=list)


def reaches(probability: Any, threshold: Any) -> Any:
    """Takes numbers or arrays. A probability that equals the threshold reaches it."""
    return probability >= threshold


def decide(
    order: Order,
    probability: float,
    policy: Policy,
    now: Instant,
    *,
    watch: WatchStatus | None = None,
    in_control: bool = False,
    budget: CallBudget | None = None,
) -> Verdict:
    """`watch` is None at checkout, and the order's status at a later look.

    It changes nothing: the caller records the verdict in the budget.
    """
    threshold = policy.with_prices(order.prices).effective_threshold
    is_risky = reaches(probability, threshold)
    if not (is_risky or watch or policy.notice_minutes):
        # This is what the steps below would give. Most orders end here, so it is kept short.
        return Verdict(threshold)
    timing = _timing(order, policy, now, watch, is_risky=is_risky)
    if not is_risky:
        status: WatchStatus = "following" if timing.is_due or watch == "following" else "waiting"
        return Verdict(threshold, False, None, timing.is_due, timing.status(status))

    is_final = timing.is_due or probability >= NEAR_CERTAIN
    held_back = _held_back(order, policy, now, in_control=in_control)
    if is_final and budget and not budget.allows(timing.counts_at, probability, order.prices):
        # Before its decision time, an order that gets no call today can still wait for one.
        is_final = timing.is_due or watch == "following"
        held_back = "capacity" if is_final else held_back
    if not is_final:
        return Verdict(threshold, False, held_back or "waiting", False, watch or "waiting")
    return Verdict(
        threshold,
        alert=held_back is None,
        held_back=held_back,
        watch=timing.status("done"),
        short_notice=timing.is_short_notice,
        counts_at=timing.counts_at,
    )


class _Timing(NamedTuple):
    counts_at: Instant
    is_watched: bool = False
    is_due: bool = True
    is_short_notice: bool = False

    def status(self, if_watched: WatchStatus) -> WatchStatus | None:
        return if_watched if self.is_watched else None


def _timing(
    order: Order, policy: Policy, now: Instant, watch: WatchStatus | None, *, is_risky: bool
) -> _Timing:
    ordered_at, promised_at = order.ordered_at, order.promised_at
    at_checkout = watch is None
    if promised_at is None or (at_checkout and (not policy.notice_minutes or promised_at < now)):
        return _Timing(ordered_at)
    due_at = schedule.due_at(ordered_at, promised_at, policy)
    if at_checkout and due_at == ordered_at:
        return _Timing(now, is_watched=True)
    # An order that reaches checkout after its decision time gets a fresh look, unless it is risky.
    is_due = due_at <= now and (is_risky if at_checkout else watch == "waiting")
    if not is_risky:
        return _Timing(now, True, is_due)
    is_short = schedule.is_short_notice(ordered_at, promised_at, policy, now)
    # Orders that fall due together count together, however long it takes to store them.
    is_on_time = is_due and now <= schedule.decision_time(ordered_at, promised_at, policy)
    return _Timing(due_at if is_on_time else now, True, is_due, is_short)


def _held_back(order: Order, policy: Policy, now: Instant, *, in_control: bool) -> HeldBack | None:
    if in_control:
        return "control"
    if policy.shadow:
        return "shadow"
    promise = order.moved_promise or order.promised_at
    if policy.calling_hours and promise and schedule.first_call(policy, now) > promise:
        return "closed"
    return None


def uses_a_call(alert: Any, held_back: Any) -> Any:
    """Takes values or expressions. In shadow, the call that would have been made counts."""
    return alert | (held_back == "shadow")


def counts_as_alert(alert: pl.Expr, short_notice: pl.Expr, is_late: pl.Expr) -> pl.Expr:
    """In the four cells, a late order whose alert came at short notice is still missed."""
    return alert & ~(short_notice & is_late).fill_null(False)
