"""Reading and changing the policy."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from app.domain import times
from app.domain.policy import Policy
from app.domain.times import Timestamp
from app.errors import Conflict
from app.store import periods, policies
from app.store.engine.database import Database
from app.store.policies import PolicyVersion

_TRAINING = "(training)"


class Change(BaseModel):
    old: Any
    new: Any


class PolicyEntry(BaseModel):
    version: int
    changed_by: str
    changed_at: Timestamp
    changes: dict[str, Change]
    policy: Policy


def change(
    database: Database, changes: Mapping[str, Any], *, by: str, expecting: Policy | None = None
) -> None:
    """`expecting` is the policy that the change was reviewed against, which must still hold."""
    with database.write() as connection:
        old = policies.latest(connection)
        if expecting is not None and old.policy not in (expecting, expecting.changed(changes)):
            raise Conflict("The policy has changed since this change was reviewed.")
        new = old.policy.changed(changes)
        # Confirming the defaults is a decision too: a first training must not overrule it.
        if new != old.policy or (changes and _is_unset(old)):
            policies.put(connection, PolicyVersion(old.version + 1, new, by, times.now()))


def adopt(database: Database, *, timezone: str, notice_minutes: float | None) -> None:
    """While nobody has set a policy, what a model was trained with becomes the business's.

    The time zone is taken only until the first live order, because it changes what times mean.
    """
    with database.write() as connection:
        old = policies.latest(connection)
        if not _is_unset(old):
            return
        changes: dict[str, Any] = {"notice_minutes": notice_minutes or old.policy.notice_minutes}
        if periods.latest(connection, 1, ["id"]).is_empty():
            adopted = old.policy.changed(changes | {"timezone": timezone})
            policies.put(connection, replace(old, policy=adopted))
        elif (adopted := old.policy.changed(changes)) != old.policy:
            policies.put(
                connection, PolicyVersion(old.version + 1, adopted, _TRAINING, times.now())
            )


def _is_unset(latest: PolicyVersion) -> bool:
    return latest.version == 1 or latest.changed_by == _TRAINING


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
