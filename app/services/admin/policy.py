"""Reading and changing the policy."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from app.domain import times
from app.domain.policy import Policy
from app.domain.times import Timestamp
from app.store import policies
from app.store.engine.database import Database
from app.store.policies import PolicyVersion


class Change(BaseModel):
    old: Any
    new: Any


class PolicyEntry(BaseModel):
    version: int
    changed_by: str
    changed_at: Timestamp
    changes: dict[str, Change]
    policy: Policy


def change(database: Database, changes: Mapping[str, Any], *, by: str) -> None:
    with database.write() as connection:
        old = policies.latest(connection)
        new = old.policy.changed(changes)
        # Confirming the defaults is a decision too: a first training must not overrule it.
        if new != old.policy or (changes and old.version == 1):
            policies.put(connection, PolicyVersion(old.version + 1, new, by, times.now()))


def adopt_timezone(database: Database, zone: str) -> None:
    """While nobody has set a policy, the first model's time zone is the business's."""
    with database.write() as connection:
        defaults = policies.latest(connection)
        if defaults.version == 1:
            adopted = defaults.policy.changed({"timezone": zone})
            policies.put(connection, replace(defaults, policy=adopted))


def differences(old: Policy, new: Policy) -> dict[str, Change]:
    before = dict(old)
    return {name: Change(old=before[name], new=now) for name, now in new if now != before[name]}


def history(database: Database) -> list[PolicyEntry]:
    """Newest first."""
    with database.read() as connection:
        versions = policies.history(connection)
    return [
        PolicyEntry(**vars(new), changes=differences(old.policy, new.policy))
        for new, old in pairwise([*versions, versions[-1]])
    ]
