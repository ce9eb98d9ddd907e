"""The daily cap: how many calls a day has left, and what demand for them to expect."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import date
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection

from app.domain import pacing, times
from app.domain.decisions import reaches
from app.domain.pacing import CallBudget, DayBudget, DaySoFar, Demand
from app.domain.period import Period
from app.domain.times import Instant
from app.errors import LatecallError
from app.services.shared.installation import Installation
from app.store import demand as stored
from app.store.demand import LastIds
from app.store.engine.database import Database

_DAYS_REMEMBERED = 100


class Capacity:
    """Remembers what it has read, so that a transaction reads only the newest decisions."""

    def __init__(self) -> None:
        self._days: dict[object, tuple[DaySoFar, LastIds]] = {}
        self._demand: dict[object, Demand | None] = {}

    @staticmethod
    @lru_cache(maxsize=4)
    def of(database: Database) -> "Capacity":
        """The one that this process keeps for the database."""
        return Capacity()

    def budget(self, installation: Installation, connection: Connection) -> CallBudget | None:
        """None if there is no cap. It counts under the write lock, so the cap is never exceeded."""
        policy = installation.policy
        if policy.daily_capacity is None:
            return None

        def of_day(day: date) -> DayBudget:
            so_far = deepcopy(self._so_far(installation, connection, day))
            demand = self._expected(installation, day)
            return DayBudget(policy.capacity_on(day) or 0, so_far, demand, policy.control_share)

        return CallBudget(policy, of_day)

    def prepare(self, installation: Installation, moments: Iterable[Instant]) -> None:
        """Do the slow reading for the days of these moments before the write lock is taken."""
        policy = installation.policy
        if policy.daily_capacity is None:
            return
        for day in {pacing.place(policy, at)[0] for at in moments}:
            self._expected(installation, day)
            if _key(installation, day) not in self._days:
                with installation.database.read() as connection:
                    self._so_far(installation, connection, day)

    def read_ahead(self, installation: Installation) -> None:
        """Read the past week shortly before a day begins, so that no order has to wait for it."""
        self.prepare(installation, [times.now() + 2 * times.MINUTE])

    def _so_far(self, installation: Installation, connection: Connection, day: date) -> DaySoFar:
        """The remembered counts. A transaction spends from a copy, because it may still fail."""
        policy, key = installation.policy, _key(installation, day)
        if len(self._days) > _DAYS_REMEMBERED:
            self._days = {}
        so_far, after = self._days.get(key) or (DaySoFar(), LastIds())
        so_far, through = deepcopy(so_far), stored.last_ids(connection)
        for wanted in stored.wanted_calls(
            connection, pacing.counted_on(policy, day), after, through
        ):
            so_far.add(policy, wanted)
        self._days[key] = so_far, through
        return so_far

    def _expected(self, installation: Installation, day: date) -> Demand | None:
        key = _key(installation, day)
        remembered = self._demand if len(self._demand) < _DAYS_REMEMBERED else {}
        if key not in remembered:
            remembered[key] = _past_demand(installation, day)
        self._demand = remembered
        return remembered[key]


def _key(installation: Installation, day: date) -> object:
    state = installation.state
    return day, state.policy_version, state.model_version, state.rewinds


def _past_demand(installation: Installation, day: date) -> Demand | None:
    policy = installation.policy
    end, is_watched = pacing.counted_on(policy, day).start, policy.notice is not None
    with installation.database.read() as connection:
        week = Period(end - (pacing.PAST_DAYS + 1) * times.DAY, end)
        first = stored.first_decision(connection, week, watched=is_watched)
        start = pacing.first_day_to_learn_from(policy, day, first or end)
        if start >= day:
            # Checkout's scores say nothing of when watched orders fall due.
            return Demand.none() if is_watched else _demand_in_validation(installation)
        period = Period(pacing.counted_on(policy, start).start, end)
        past = stored.wanted_calls(connection, period, LastIds(), stored.last_ids(connection))
    return Demand.of_days(past, policy, day, start)


def _demand_in_validation(installation: Installation) -> Demand | None:
    """Until there is a whole day of live orders, the model's held-out scores are used."""
    try:
        recent = installation.active_model().manifest.recent_scores
    except LatecallError:
        return None
    if recent is None:
        return None
    policy, threshold = installation.policy, installation.policy.effective_threshold
    probability = np.array(recent.probability)
    risky = reaches(probability, threshold)
    time_of_day = np.array([pacing.place(policy, at)[1] for at in recent.ordered_at])
    weight = np.full(risky.sum(), recent.orders_a_day / len(probability))
    return Demand(time_of_day[risky], probability[risky], weight, threshold)
