"""The daily cap: how many calls a day has left, and what demand for them to expect."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection

from app.domain import times
from app.domain.pacing import SLOT, DayBudget, DaySoFar, Demand
from app.domain.period import Period
from app.errors import LatecallError
from app.services.shared.installation import Current, Installation
from app.store import demand as stored
from app.store.orders import Decided

_PAST_DAYS = 7
_DAYS_REMEMBERED = 100


class Capacity:
    def __init__(self, site: Installation) -> None:
        self._site = site
        self._days: dict[Period, tuple[DaySoFar, int]] = {}
        self._demand: Callable[[date, str, float, str | None], Demand | None] = lru_cache(16)(
            self._past_demand
        )

    def in_transaction(self, connection: Connection, current: Current) -> "Calls | None":
        """None if there is no cap. Counting under the write lock is what makes the cap firm."""
        policy = current.policy
        if (cap := policy.daily_capacity) is None:
            return None

        def budget(day: date) -> DayBudget:
            so_far = self._so_far(connection, Period.of_days(day, day, policy.timezone))
            return DayBudget(cap, so_far, self._expected(day, current), policy.control_share)

        return Calls(budget, policy.timezone)

    def prepare(self, orders: Iterable[Decided], current: Current) -> None:
        """Read the past weeks that these orders need, so that no transaction waits for that."""
        if current.policy.daily_capacity is not None:
            zone = current.policy.timezone
            for day in {times.local_day(order.ordered_at, zone) for order in orders if order.alert}:
                self._expected(day, current)

    def look_ahead(self) -> None:
        """Read the past week shortly before midnight, so that no order has to wait for it."""
        current = self._site.current
        if current.policy.daily_capacity is not None:
            soon = times.now() + 2 * times.MINUTE
            self._expected(times.local_day(soon, current.policy.timezone), current)

    def _so_far(self, connection: Connection, day: Period) -> DaySoFar:
        """A copy, as the transaction that spends from it may yet fail."""
        if len(self._days) > _DAYS_REMEMBERED:
            self._days.clear()
        so_far, last_id = self._days.get(day) or (DaySoFar(), 0)
        slots, last_id = stored.by_slot(connection, day, SLOT, after_id=last_id)
        for slot, alerts, risk in slots:
            so_far.alerts += alerts
            so_far.risk[min(slot, len(so_far.risk) - 1)] += risk
        self._days[day] = so_far, last_id
        return deepcopy(so_far)

    def _expected(self, day: date, current: Current) -> Demand | None:
        policy = current.policy
        return self._demand(day, policy.timezone, policy.effective_threshold, current.model_version)

    def _past_demand(
        self, day: date, zone: str, threshold: float, model_version: str | None
    ) -> Demand | None:
        yesterday = day - timedelta(days=1)
        week = Period.of_days(day - timedelta(days=_PAST_DAYS + 1), yesterday, zone)
        with self._site.database.read() as connection:
            # The first day on record may be only part of one.
            first = stored.first_live(connection, week) or week.end
            start = times.local_day(first, zone) + timedelta(days=1)
            if start >= day:
                return self._demand_in_validation(model_version, zone, threshold)
            past = stored.would_be_alerts(
                connection, Period.of_days(start, yesterday, zone), threshold
            )
        wall_clock = times.wall_clock(past["ordered_at"].to_numpy(), zone)
        probability, today = past["late_probability"].to_numpy(), (day - date(1970, 1, 1)).days
        return Demand.of_days(
            wall_clock, probability, threshold, today=today, days=(day - start).days
        )

    def _demand_in_validation(
        self, version: str | None, zone: str, threshold: float
    ) -> Demand | None:
        """Until there is a whole day of live orders, the model's held-out scores stand in."""
        try:
            recent = self._site.models.load(version or "").manifest.recent_scores
        except LatecallError:
            return None
        if recent is None:
            return None
        probability = np.array(recent.probability)
        risky = probability >= threshold
        time_of_day = times.wall_clock(recent.ordered_at, zone) % times.DAY
        weight = np.full(risky.sum(), recent.orders_a_day / len(probability))
        return Demand(time_of_day[risky], probability[risky], weight, threshold)


class Calls:
    """The calls left on each day that one transaction's would-be alerts belong to."""

    def __init__(self, budget: Callable[[date], DayBudget], zone: str) -> None:
        self._budget = lru_cache(None)(budget)
        self._zone = zone

    def worth_one(self, order: Decided) -> bool:
        budget = self._budget(day := times.local_day(order.ordered_at, self._zone))
        time_of_day = order.ordered_at - times.day_start(day, self._zone)
        budget.day.risk[time_of_day // SLOT] += order.late_probability - order.threshold
        return budget.worth_a_call(time_of_day, order.late_probability)

    def spend_one(self, order: Decided) -> None:
        self._budget(times.local_day(order.ordered_at, self._zone)).day.alerts += 1
