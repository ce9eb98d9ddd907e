"""The record of the clocks."""

from sqlalchemy import Connection, insert, select, update

from app.domain.clock import ClockRecord
from app.domain.times import Instant
from app.store.tables.clock import clock

_READ = select(*clock.c[*ClockRecord._fields])


def read(connection: Connection) -> ClockRecord | None:
    row = connection.execute(_READ).one_or_none()
    return None if row is None else ClockRecord(*row)


def save(connection: Connection, record: ClockRecord) -> None:
    if not connection.execute(update(clock).values(record._asdict())).rowcount:
        connection.execute(insert(clock).values(id=1, **record._asdict()))


def settled(connection: Connection, now: Instant) -> Instant:
    """The time to go by, for anything that cannot be taken back."""
    return (read(connection) or ClockRecord.first(now)).settled(now)


def reach(connection: Connection, now: Instant) -> None:
    """Note that this transaction went by `now`, so that it is taken back if that was wrong."""
    connection.execute(update(clock).where(clock.c.reached < now).values(reached=now))
