"""Deleting outcomes and events whose order never came."""

from app.domain import times
from app.store import clock, unmatched
from app.store.engine.database import Database

LIFE = 30 * times.DAY
"""From when the id was first heard of. Their own times do not count: they may be sent late."""

_AT_ONCE = 200
_TURNS = 25


def delete_unmatched(database: Database) -> None:
    """Deletes a limited number, so that a large backlog does not take checkout's time."""
    for _ in range(_TURNS):
        with database.read() as connection:
            cutoff = clock.settled(connection, times.now()) - LIFE
            if not unmatched.heard_before(connection, cutoff, limit=1):
                return
        with database.write() as connection:
            unmatched.give_up(connection, unmatched.heard_before(connection, cutoff, _AT_ONCE))
