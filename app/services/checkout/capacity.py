"""The daily cap: how many calls a day has left, and what demand for them to expect."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection

from app.domain import times
from app.domain.decisions import reaches
from app.domain.pacing import SLOT, CallBudget, DayBudget, DaySoFar, Demand
from app.domain.period import Period
from app.domain.times import Instant
from app.errors import LatecallError
from app.services.shared.installation import Installation
from app.store import demand as stored

_PAST_DAYS = 7
_DAYS_REMEMBERED = 100


class Capacity:
    """Remembers what it has read, so that a transaction reads only the newest decisions."""

    def __init__(self) -> None:
        self._days: dict[Period, tuple[DaySoFar, int]] = {}
        self._demand: dict[object, Demand | None] = {}

    def budget(self, installation: Installation, connection: Connection) -> CallBudget | None:
        """None if there is no cap. It counts under the write lock, so the cap is never exceeded."""
        policy = installation.policy
        if (cap := policy.daily_capacity) is None:
            return None

        def of_day(day: date) -> DayBudget:
            so_far = self._so_far(connection, Period.of_days(day, day, policy.timezone))
            return DayBudget(cap, so_far, self._expected(installation, day), policy.control_share)

        return CallBudget(of_day, policy.timezone)

    def prepare(self, installation: Installation, orders: Iterable[tuple[Instant, float]]) -> None:
        """Read the past weeks for these times and probabilities, before the write lock is taken."""
        policy = installation.policy
        if policy.daily_capacity is not None:
            risky = (at for at, p in orders if reaches(p, policy.effective_threshold))
            for day in {times.local_day(at, policy.timezone) for at in risky}:
                self._expected(installation, day)

    def read_ahead(self, installation: Installation) -> None:
        """Read the past week shortly before midnight, so that no order has to wait for it."""
        self.prepare(installation, [(times.now() + 2 * times.MINUTE, 1)])

    def _so_far(self, connection: Connection, day: Period) -> DaySoFar:
        """A copy, because the transaction that spends from it may still fail."""
        if len(self._days) > _DAYS_REMEMBERED:
            self._days.clear()
        so_far, last_id = self._days.get(day) or (DaySoFar(), 0)
        slots, last_id = stored.by_slot(connection, day, SLOT, after_id=last_id)
        for slot, alerts, risk in slots:
            so_far.alerts += alerts
            so_far.risk[min(slot, len(so_far.risk) - 1)] += risk
        self._days[day] = so_far, last_id
        return deepcopy(so_far)

    def _expected(self, installation: Installation, day: date) -> Demand | None:
        key = day, installation.state.policy_version, installation.state.model_version
        remembered = self._demand if len(self._demand) < _DAYS_REMEMBERED else {}
        if key not in remembered:
            remembered[key] = _past_demand(installation, day)
        self._demand = remembered
        return remembered[key]


def _past_demand(installation: Installation, day: date) -> Demand | None:
    zone, threshold = installation.policy.timezone, installation.policy.effective_threshold
    yesterday = day - timedelta(days=1)
    week = Period.of_days(day - timedelta(days=_PAST_DAYS + 1), yesterday, zone)
    with installation.database.read() as connection:
        # The first day on record may be only part of a day, so it is left out.
        first = stored.first_live(connection, week) or week.end
        start = times.local_day(first, zone) + timedelta(days=1)
        if start >= day:
            return _demand_in_validation(installation)
        past = stored.would_be_alerts(connection, Period.of_days(start, yesterday, zone), threshold)
    wall_clock = times.wall_clock(past["ordered_at"].to_numpy(), zone)
    probability, today = past["late_probability"].to_numpy(), (day - date(1970, 1, 1)).days
    return Demand.of_days(wall_clock, probability, threshold, today=today, days=(day - start).days)


def _demand_in_validation(installation: Installation) -> Demand | None:
    """Until there is a whole day of live orders, the model's held-out scores are used."""
    try:
        recent = installation.active_model().manifest.recent_scores
    except LatecallError:
        return None
    if recent is None:
        return None
    zone, threshold = installation.policy.timezone, installation.policy.effective_threshold
    probability = np.array(recent.probability)
    risky = reaches(probability, threshold)
    time_of_day = times.wall_clock(recent.ordered_at, zone) % times.DAY
    weight = np.full(risky.sum(), recent.orders_a_day / len(probability))
    return Demand(time_of_day[risky], probability[risky], weight, threshold)
