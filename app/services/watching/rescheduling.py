"""What a change of the notice, the calling hours or the time zone does to the waiting orders."""

from collections.abc import Iterator

import polars as pl
from sqlalchemy import Connection

from app.domain import schedule, times
from app.domain.period import Period
from app.domain.policy import Policy
from app.services.shared.installation import Installation
from app.store import state, watches
from app.store.engine import bulk

_MOVED_AT_ONCE = 200


def falling_due(installation: Installation, proposed: Policy) -> int:
    """How many waiting orders this policy would have decided at once."""
    if not schedule.differs(installation.policy, proposed):
        return 0
    now = times.now()
    is_due = (pl.col("due_at") <= now) & (pl.col("promised_at") >= now)
    return sum(part.filter(is_due).height for part in _waiting(installation, proposed))


def is_needed(installation: Installation, connection: Connection) -> bool:
    policies = installation.state.policies
    changed = [v for v, old in policies.items() if schedule.differs(old, installation.policy)]
    if not changed or max(changed) < (state.read(connection).scheduled_under or 0):
        return False
    return watches.earliest_due(connection, Period().end) is not None


def reschedule(installation: Installation) -> None:
    """Bring forward the looks that would now be too late. A look that is too early does no harm.

    If this is cut short, the next run starts again.
    """
    with installation.database.read() as connection:
        if not is_needed(installation, connection):
            return
    for part in _waiting(installation, installation.policy):
        sooner = part.filter(pl.col("due_at") < pl.col("look_at")).select("order_id", "due_at")
        for some in bulk.in_turns(sooner, _MOVED_AT_ONCE):
            with installation.database.write() as connection:
                rows = watches.to_decide(connection, some["order_id"].to_list())
                watches.move_on(
                    connection,
                    {
                        order_id: ("waiting", due_at)
                        for order_id, due_at in some.iter_rows()
                        if rows[order_id].watch == "waiting"
                    },
                )
    with installation.database.write() as connection:
        state.change(connection, scheduled_under=installation.state.policy_version)


def _waiting(installation: Installation, policy: Policy) -> Iterator[pl.DataFrame]:
    with installation.database.read() as connection:
        for part in watches.waiting(connection):
            yield part.with_columns(due_at=schedule.of_each(schedule.due_at, part, policy))
