"""Judging a labelled batch under a policy: its prices, its threshold and its limits on calls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from app.domain import intervals, times
from app.domain.costs import PRICES, with_own_prices
from app.domain.decisions import reaches
from app.domain.evaluation import Evaluation, evaluate
from app.domain.labelled import Labelled
from app.domain.notes import Note
from app.domain.policy import Policy
from app.errors import BadInput
from app.files.zones import to_wall
from app.services.evaluation import limits
from app.services.evaluation.schemas import EvaluationOptions

DEFAULT_CANDIDATES = (0.5, 0.3, 0.2, 0.1)
IS_COUNTED = pl.col("y_true").is_not_null() | pl.col("cancelled_after_call")
"""The one set of orders that every cost is taken from."""

_ARRAYS = ("y_pred", "y_score", "y_open", "can_alert", "call_share")
_HAS_OWN_PRICES = pl.any_horizontal(pl.col(PRICES).is_not_null())


@dataclass
class Batch:
    """`frame` has `y_true`, which is null for a pending order, and `y_pred`, `y_score` or both.

    It may have `ordered_at`, `promised_at`, `decision_at` (by default `ordered_at`), the orders'
    own prices, `y_open`, `can_alert`, `cancelled_after_call`, and each decision's `threshold`.
    """

    frame: pl.DataFrame
    notes: list[Note] = field(default_factory=list)
    cancelled: int = 0
    policies: Mapping[int, Policy] = field(default_factory=dict)
    """By the frame's `policy_version`, where each order is judged by the policy of its time."""


def judge(
    policy: Policy, batch: Batch, options: EvaluationOptions, *, zone: str | None = None
) -> Evaluation:
    return Judging(policy, batch, options, zone=zone).evaluation()


def threshold_of_each(policy: Policy) -> pl.Expr:
    """For a frame that has the orders' own prices."""
    is_fixed = policy.threshold is not None
    return pl.lit(policy.threshold) if is_fixed else policy.optimal_threshold_of_each()


class Judging:
    def __init__(
        self, policy: Policy, batch: Batch, options: EvaluationOptions, *, zone: str | None = None
    ) -> None:
        self.policy = policy.model_copy(update={"timezone": zone or policy.timezone})
        self.batch, self.options = batch, options
        self.orders = _completed(batch.frame)
        """The batch's frame, with the optional times and prices as nulls where it has none."""
        self.has_times = self.orders["decision_at"].count() > 0
        counted = self.orders.select(
            pl.col("^policy_version$").filter(IS_COUNTED), own=_HAS_OWN_PRICES.filter(IS_COUNTED)
        )
        self._with_own_prices = int(counted["own"].sum())
        self._policies = {
            v: self._asked(p) for v, p in (batch.policies or {0: self.policy}).items()
        }
        used = sorted(counted["policy_version"].unique()) if batch.policies else []
        self._used = [self._policies[version] for version in used or [max(self._policies)]]

    def evaluation(self) -> Evaluation:
        options, (frame, threshold) = self.options, self.decided
        candidates = options.thresholds
        if candidates is None:
            usual = {*DEFAULT_CANDIDATES, self.policy.effective_threshold}
            candidates = sorted(usual, reverse=True)
        if threshold is None and options.threshold not in (None, *candidates):
            candidates = [*candidates, options.threshold or 0]
        result = evaluate(
            self.labelled(frame, with_blocks=True),
            threshold=threshold,
            candidates=candidates,
            days=self.days,
            max_alerts=self.max_alerts,
            pending=frame["y_true"].null_count() - self.batch.cancelled,
        )
        result.cancelled = self.batch.cancelled
        result.max_alerts = _least(self.max_alerts, self._calls_in_all_days())
        if self.has_times:
            result.daily_capacity = self._used[-1].daily_capacity
        result.note(*self.batch.notes, *self._notes(frame))
        return result

    @cached_property
    def days(self) -> float | None:
        placed = self.orders["ordered_at"].filter(self.orders["y_true"].is_not_null())
        if self.options.days or not placed.count():
            return self.options.days
        ends: list[Any] = [placed.min(), placed.max()]
        first, last = (times.local_day(end, self.policy.timezone) for end in ends)
        return (last - first).days + 1

    @cached_property
    def max_alerts(self) -> int | None:
        """The limit on the whole batch. It includes the daily cap if the orders have no days."""
        if self.has_times or self.orders.is_empty():
            return self.options.max_alerts
        if self.options.max_alerts_per_day is not None and self.days is None:
            raise BadInput.at("max_alerts_per_day", "needs days, as the batch has no ordered_at")
        return _least(self.options.max_alerts, self._calls_in_all_days())

    @cached_property
    def decided(self) -> tuple[pl.DataFrame, float | None]:
        """The orders with their limits, and the one threshold of the top row, if it has one."""
        frame, asked = self._limited(), self.options.threshold
        if "threshold" in frame:
            # Stored decisions are judged as they were made, unless the user asks for a threshold.
            if asked is not None:
                return frame.drop("y_pred"), asked
            used = frame["threshold"].filter(frame["y_true"].is_not_null()).unique().to_list()
            used = used or [self.policy.effective_threshold]
            return frame, used[0] if len(used) == 1 else None
        if "y_pred" in frame:
            return frame, None
        if asked is None and self.policy.threshold is None and self._with_own_prices:
            alert = reaches(pl.col("y_score"), threshold_of_each(self.policy))
            alert &= pl.col("can_alert") if "can_alert" in frame else True
            return frame.with_columns(y_pred=alert), None
        return frame, self.policy.effective_threshold if asked is None else asked

    def labelled(self, frame: pl.DataFrame, *, with_blocks: bool = False) -> Labelled:
        """Of some rows of `decided`. It leaves out those that are not counted."""
        wanted = [*(name for name in _ARRAYS if name in frame), "ordered_at"]
        is_priced_alike = not self._with_own_prices and len({p.costs for p in self._used}) == 1
        prices = () if is_priced_alike else PRICES
        counted = frame.select(*wanted, *map(self.price, prices), "y_true", "cancelled_after_call")
        counted = counted.filter(IS_COUNTED) if frame["y_true"].has_nulls() else counted
        cancelled, placed = counted["cancelled_after_call"], counted["ordered_at"]
        blocks = None
        if with_blocks and placed.count():
            local = to_wall(placed.fill_null(strategy="min"), self.policy.timezone)
            blocks = intervals.blocks_of(local.to_numpy())
        return Labelled(
            costs=self._used[-1].costs,
            y_true=counted["y_true"].fill_null(False).to_numpy(),
            **{name: counted[name].to_numpy() for name in _ARRAYS if name in counted},
            prices={name: counted[name].to_numpy() for name in prices},
            cancelled=cancelled.to_numpy() if cancelled.any() else None,
            blocks=blocks,
        )

    def price(self, name: str) -> pl.Expr:
        """Each order's own price, or else that of its policy."""
        usual = {version: float(getattr(p, name)) for version, p in self._policies.items()}
        if not self.batch.policies:
            return pl.col(name).fill_null(usual[0])
        of_policy = pl.col("policy_version").replace_strict(usual, return_dtype=pl.Float64)
        return pl.col(name).fill_null(of_policy)

    def worth(self, probability: str) -> pl.Expr:
        """The expected saving of each order's alert."""
        prices: Any = {name: self.price(name) for name in PRICES}
        saving: pl.Expr = self.policy.with_prices(prices).expected_saving(pl.col(probability))
        return saving

    @cached_property
    def with_call_days(self) -> pl.DataFrame:
        if not self.batch.policies or self.orders.is_empty():
            return limits.with_call_days(self.orders, self._used[-1])
        parts = self.orders.with_row_index("_row").partition_by("policy_version")
        placed = (limits.with_call_days(p, self._policies[p["policy_version"][0]]) for p in parts)
        return pl.concat(placed).sort("_row").drop("_row")

    def _limited(self) -> pl.DataFrame:
        policies = self._policies.values()
        is_limited = any(p.calling_hours or p.daily_capacity is not None for p in policies)
        if not (self.has_times and is_limited):
            return self.orders
        frame = self.with_call_days
        frame = frame if "can_alert" in frame else frame.with_columns(can_alert=True)
        return limits.within_limits(frame, self.worth("y_score") if "y_score" in frame else None)

    def _asked(self, policy: Policy) -> Policy:
        """The policy with the prices and the limit that the user has asked about."""
        options = self.options
        changes: dict[str, Any] = dict(options.costs(policy.costs))
        if options.max_alerts_per_day is not None:
            changes["daily_capacity"] = int(options.max_alerts_per_day)
        elif options.max_alerts is not None:
            changes["daily_capacity"] = None
        return policy.model_copy(update=changes)

    def _calls_in_all_days(self) -> int | None:
        policy = self._used[-1]
        if policy.daily_capacity is None or self.days is None:
            return None
        if self.has_times:
            call_day = pl.col("call_day").filter(IS_COUNTED)
            span = self.with_call_days.select(first=call_day.min(), last=call_day.max()).row(0)
            days = pl.date_range(*span, eager=True) if span[0] else ()
            return sum(policy.capacity_on(day) or 0 for day in days)
        caps: Any = self.options.max_alerts_per_day or policy.daily_capacity
        return int(self.days * (sum(caps.values()) / 7 if isinstance(caps, dict) else caps))

    def _notes(self, frame: pl.DataFrame) -> Iterator[Note]:
        if self._with_own_prices:
            yield Note.of("own_prices", count=self._with_own_prices)
        if self._used[-1].daily_capacity is None or frame.is_empty():
            return
        if not self.has_times:
            yield Note.of("cap_as_average" if self.days else "cap_needs_days")
            return
        if "y_score" in frame:
            yield Note.of("cap_in_hindsight")
        if "y_pred" in frame:
            is_over = pl.col("y_pred").sum() > pl.col("cap").max()
            if days := int(frame.group_by("call_day").agg(over=is_over)["over"].sum()):
                yield Note.of("over_cap", count=days)


def _completed(frame: pl.DataFrame) -> pl.DataFrame:
    no_time = pl.lit(None, pl.Int64)
    defaults = {
        "ordered_at": no_time,
        "promised_at": no_time,
        "decision_at": pl.col("ordered_at") if "ordered_at" in frame else no_time,
        "cancelled_after_call": pl.lit(False),
    }
    return with_own_prices(frame).with_columns(
        value.alias(name) for name, value in defaults.items() if name not in frame
    )


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
