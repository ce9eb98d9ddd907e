"""What operations decides. The model gives a probability; the policy says what follows."""

from collections.abc import Mapping
from datetime import date
from hashlib import blake2b
from typing import Annotated, Any, Self, cast

import phonenumbers
import polars as pl
from babel.numbers import is_currency
from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, ValidationError

from app.domain.costs import PRICES, Costs, Probability
from app.domain.hours import WEEKDAYS, CallingHours, Calls, WeekCalls, WeekHours
from app.domain.times import MINUTE, TimeZone
from app.errors import BadInput

MOST_NOTICE_MINUTES = 366 * 24 * 60

_TAGS = ("every day", "by weekday")
_Capacity = Annotated[
    Annotated[Calls, Tag("every day")] | Annotated[WeekCalls, Tag("by weekday")],
    Discriminator(lambda sent: "by weekday" if isinstance(sent, dict) else "every day"),
]


def _known_country(code: str) -> str:
    if code.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError("must be a country's two letters, such as VN")
    return code.upper()


def _currency_code(written: Any) -> str:
    if not is_currency(code := str(written).strip().upper()):
        raise BadInput.at("currency", "must be a currency's three letters, such as VND or USD")
    return code


class Policy(Costs):
    model_config = ConfigDict(strict=True)

    threshold: Probability | None = Field(default=None, description="Null follows the costs")
    notice_minutes: float | None = Field(
        default=None,
        gt=0,
        le=MOST_NOTICE_MINUTES,
        description="How long before its promise an alert must be raised. Null decides at checkout",
    )
    calling_hours: WeekHours | None = Field(default=None, description="Null is always")
    daily_capacity: _Capacity | None = Field(
        default=None, description="The most alerts in a business day: one number, or one a weekday"
    )
    shadow: bool = Field(default=False, description="Decide and judge, but queue no alert")
    control_share: float = Field(
        default=0, ge=0, le=1, description="The share of would-be alerts that is left alone"
    )
    timezone: TimeZone = "Asia/Ho_Chi_Minh"
    country: Annotated[str, AfterValidator(_known_country)] | None = Field(
        default=None, description="Of phone numbers with no prefix, such as VN. Null: by time zone"
    )
    lease_minutes: float = Field(default=10, gt=0, le=24 * 60)
    retry_minutes: float = Field(default=15, ge=0, le=7 * 24 * 60)
    max_attempts: int = Field(default=3, ge=1, le=100)
    contact_retention_days: float = Field(default=30, ge=0, le=3650)

    @property
    def effective_threshold(self) -> float:
        return self.cost_optimal_threshold if self.threshold is None else self.threshold

    @property
    def notice(self) -> int | None:
        """In microseconds."""
        return None if self.notice_minutes is None else round(self.notice_minutes * MINUTE)

    @property
    def hours(self) -> CallingHours | None:
        return CallingHours(self.calling_hours, self.timezone) if self.calling_hours else None

    def expected_saving_of_each(self, probability: pl.Expr) -> pl.Expr:
        """For a frame that has each order's own prices, null where they are the policy's."""
        own: Any = {name: pl.col(name).fill_null(getattr(self, name)) for name in PRICES}
        saving: pl.Expr = self.with_prices(own).expected_saving(probability)
        return saving

    def capacity_on(self, day: date) -> int | None:
        if isinstance(self.daily_capacity, dict):
            return cast(dict[str, int], self.daily_capacity)[WEEKDAYS[day.weekday()]]
        return self.daily_capacity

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
        """Only a new currency must be a known code, because stored policies may hold any text."""
        values = self.model_dump() | dict(changes)
        if values["currency"] != self.currency:
            values["currency"] = _currency_code(values["currency"])
        try:
            return self.model_validate(values)
        except ValidationError as error:
            # Only the rule that ties the two prices together belongs to no one field.
            faults = [
                {**fault, "loc": [p for p in fault["loc"] if p not in _TAGS] or ["cost_fn"]}
                for fault in error.errors()
            ]
            raise BadInput.of(faults) from None

    def in_control_group(self, order_id: str, salt: bytes) -> bool:
        """The answer is as good as random, and always the same for one order."""
        if not self.control_share:
            return False
        digest = blake2b(order_id.encode(), key=salt, digest_size=8).digest()
        return int.from_bytes(digest) < self.control_share * 2**64
