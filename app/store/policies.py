"""Every version of the policy. Version 1 holds the defaults."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from app.domain.policy import Policy
from app.domain.times import Instant
from app.store import state
from app.store.tables.installation import policies


@dataclass(frozen=True)
class PolicyVersion:
    version: int
    policy: Policy
    changed_by: str
    changed_at: Instant


def history(connection: Connection, limit: int | None = None) -> list[PolicyVersion]:
    """Newest first."""
    rows = connection.execute(select(policies).order_by(policies.c.version.desc()).limit(limit))
    return [
        PolicyVersion(version, Policy.model_validate_json(policy), by, at)
        for version, policy, by, at in rows
    ]


def latest(connection: Connection) -> PolicyVersion:
    return history(connection, limit=1)[0]


def put(connection: Connection, new: PolicyVersion) -> None:
    connection.execute(delete(policies).where(policies.c.version == new.version))
    connection.execute(insert(policies), vars(new) | {"policy": new.policy.model_dump_json()})
    state.announce(connection)
