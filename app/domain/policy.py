"""What operations decides. The model gives a probability; the policy says what follows."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError

from app.domain.costs import Costs, Probability
from app.domain.times import TimeZone
from app.errors import BadInput


class Policy(Costs):
    model_config = ConfigDict(strict=True)

    threshold: Probability | None = Field(default=None, description="Null follows the costs")
    daily_capacity: int | None = Field(
        default=None, ge=0, le=10**9, description="The most alerts in a business day"
    )
    control_share: float = Field(
        default=0, ge=0, le=1, description="The share of would-be alerts that is left alone"
    )
    timezone: TimeZone = "Asia/Ho_Chi_Minh"
    lease_minutes: float = Field(default=10, gt=0, le=24 * 60)
    retry_minutes: float = Field(default=15, ge=0, le=7 * 24 * 60)
    max_attempts: int = Field(default=3, ge=1, le=100)
    contact_retention_days: float = Field(default=30, ge=0, le=3650)

    @property
    def effective_threshold(self) -> float:
        return self.cost_optimal_threshold if self.threshold is None else self.threshold

    @property
    def costs(self) -> Costs:
        return Costs(**self.model_dump(include=set(Costs.model_fields)))

    @property
    def warnings(self) -> list[str]:
        optimal = self.cost_optimal_threshold
        if abs(self.effective_threshold - optimal) < 5e-5:
            return []
        effect = "misses" if self.effective_threshold > optimal else "adds"
        calls = "calls that would pay" if effect == "misses" else "calls that do not pay"
        return [
            f"threshold {self.threshold} differs from the {optimal:.4f} that the costs give, so it "
            f"{effect} {calls}. Set threshold to null to follow the costs."
        ]

    def changed(self, changes: Mapping[str, Any]) -> Self:
        try:
            return self.model_validate(self.model_dump() | dict(changes))
        except ValidationError as error:
            # Only the rule that ties the two prices together belongs to no one field.
            faults = [{**fault, "loc": fault["loc"] or ("cost_fn",)} for fault in error.errors()]
            raise BadInput.of(faults) from None

    def in_control_group(self, order_id: str, salt: bytes) -> bool:
        """The answer is as good as random, and always the same for one order."""
        if not self.control_share:
            return False
        digest = blake2b(order_id.encode(), key=salt, digest_size=8).digest()
        return int.from_bytes(digest) < self.control_share * 2**64
