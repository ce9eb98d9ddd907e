"""The daily cap: how many calls a day has left, and what demand for them to expect."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection

from app.domain import times
from app.domain.pacing import DayBudget, Demand
from app.domain.period import Period
from app.services.installation import Current, Installation
from app.store import alerts, periods
from app.store.orders import Decided

_PAST_DAYS = 7


class Capacity:
    def __init__(self, site: Installation) -> None:
        self._site = site
        self._counted: dict[Period, tuple[int, int]] = {}
        self._demand: Callable[[date, str, float, str | None], Demand | None] = lru_cache(16)(
            self._past_demand
        )

    def in_transaction(self, connection: Connection, current: Current) -> "Calls | None":
        """None if there is no cap. Counting under the write lock is what makes the cap firm."""
        if (cap := current.policy.daily_capacity) is None:
            return None

        def budget(day: date) -> DayBudget:
            raised = self._count(connection, Period.of_days(day, day, current.policy.timezone))
            return DayBudget(cap - raised, self._expected(day, current) or Demand.steady(cap))

        return Calls(lru_cache(None)(budget), current.policy.timezone)

    def look_ahead(self) -> None:
        """Read the past week shortly before midnight, so that no order has to wait for it."""
        current = self._site.current
        if current.policy.daily_capacity is not None:
            soon = times.now() + 2 * times.MINUTE
            self._expected(times.local_day(soon, current.policy.timezone), current)

    def _count(self, connection: Connection, day: Period) -> int:
        if len(self._counted) > 100:
            self._counted.clear()
        before, last_id = self._counted.get(day, (0, 0))
        since, last_id = alerts.count_raised(connection, day, after_id=last_id)
        self._counted[day] = before + since, last_id
        return before + since

    def _expected(self, day: date, current: Current) -> Demand | None:
        policy = current.policy
        demand = self._demand(
            day, policy.timezone, policy.effective_threshold, current.model_version
        )
        return demand and demand.scaled(1 - policy.control_share)

    def _past_demand(
        self, day: date, zone: str, threshold: float, model_version: str | None
    ) -> Demand | None:
        """The past week's would-be alerts or, until there is a whole day, those of validation."""
        yesterday = day - timedelta(days=1)
        week = Period.of_days(day - timedelta(days=_PAST_DAYS + 1), yesterday, zone)
        with self._site.database.read() as connection:
            # The first day on record may be only part of one.
            first = periods.first_live(connection, week) or week.end
            start = times.local_day(first, zone) + timedelta(days=1)
            if start < day:
                whole_days = Period.of_days(start, yesterday, zone)
                past = periods.would_be_alerts(connection, whole_days, threshold)
                ordered_at, probability = (column.to_numpy() for column in past)
                return Demand.of(ordered_at, probability, zone, days=(day - start).days)
        recent = model_version and self._site.models.load(model_version).manifest.recent_scores
        if not recent:
            return None
        ordered_at, probability = np.array(recent.ordered_at), np.array(recent.probability)
        risky = probability >= threshold
        days = len(probability) / recent.orders_a_day
        return Demand.of(ordered_at[risky], probability[risky], zone, days=days)


class Calls:
    """The calls left on each day that one transaction's orders belong to."""

    def __init__(self, budget: Callable[[date], DayBudget], zone: str) -> None:
        self._budget = budget
        self._zone = zone

    def worth_one(self, order: Decided) -> bool:
        time_of_day = int(times.wall_clock([order.ordered_at], self._zone)[0]) % times.DAY
        return self._of(order).worth_a_call(time_of_day, order.late_probability)

    def spend_one(self, order: Decided) -> None:
        self._of(order).calls_left -= 1

    def _of(self, order: Decided) -> DayBudget:
        return self._budget(times.local_day(order.ordered_at, self._zone))
