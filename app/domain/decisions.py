"""Whether an order alerts. `decide` is the only place where that is worked out."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from app.domain.pacing import CallBudget
from app.domain.policy import Policy
from app.domain.times import Instant

HeldBack: TypeAlias = Literal["capacity", "control"]


class Verdict(NamedTuple):
    threshold: float
    alert: bool
    held_back: HeldBack | None = None
    """Why an order that is at or over the threshold does not alert."""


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
    warnings: list[str]


def reaches(probability: Any, threshold: Any) -> Any:
    """Takes numbers or arrays. A probability that equals the threshold reaches it."""
    return probability >= threshold


def decide(
    probability: float,
    policy: Policy,
    *,
    at: Instant,
    in_control: bool = False,
    budget: CallBudget | None = None,
) -> Verdict:
    """`at` is the time that the daily cap counts the alert at. The caller records the verdict."""
    threshold = policy.effective_threshold
    if not reaches(probability, threshold):
        return Verdict(threshold, alert=False)
    if budget and not budget.allows(at, probability):
        return Verdict(threshold, alert=False, held_back="capacity")
    if in_control:
        return Verdict(threshold, alert=False, held_back="control")
    return Verdict(threshold, alert=True)
