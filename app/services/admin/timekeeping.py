"""Comparing this process's clock with the record, and taking back what a fast clock has done."""

import logging

from sqlalchemy import Connection

from app.domain import times
from app.domain.clock import ClockRecord, agree
from app.domain.times import Instant
from app.services.shared import alert_log, watermarks
from app.services.shared.installation import Installation
from app.store import alerts, clock, rewinding, state
from app.store.engine import bulk
from app.store.engine.database import Database

log = logging.getLogger(__name__)

_STORED_EVERY = 30 * times.SECOND
_OUTVOTED_FOR_CHECKS = 10
_ALERTS_AT_ONCE = 500


class Timekeeper:
    """A serving process has one, and calls `check` every second."""

    def __init__(self) -> None:
        self._read_at: Instant | None = None
        self._doubted_against: Instant | None = None
        self._outvoted_for = 0

    @property
    def is_outvoted(self) -> bool:
        """This clock is not trusted, and a process whose clock is trusted is running."""
        return self._outvoted_for > 0

    def check(self, installation: Installation) -> None:
        database, now = installation.database, times.now()
        with database.read() as connection:
            record = clock.read(connection)
            sent = [each.at or 0 for each in state.watermarks(connection).values()]
        if record:
            self._compare(record, now)
        is_unchanged = agree(now, self._read_at or now)
        if not (record and is_unchanged and abs(now - record.read_at) < _STORED_EVERY):
            record = self._store_reading(database)
        self._read_at, horizon = now, record.horizon(times.now())
        if max(sent) > horizon:
            log.warning("taking back a watermark that is ahead of the clock")
            watermarks.take_back(installation, horizon)
        if record.reached > horizon:
            _rewind(installation.refreshed(), record, horizon)

    def _compare(self, record: ClockRecord, now: Instant) -> None:
        if record.trusts(now):
            self._doubted_against, self._outvoted_for = None, 0
            return
        if self._doubted_against is None:
            log.warning(
                "the clock has jumped, or the service was down",
                extra={"trusted_at": times.to_text(record.trusted_at)},
            )
        elif self._doubted_against != record.trusted_at:
            if not self.is_outvoted:
                log.error("this clock disagrees with another replica's, which now watches alone")
            self._outvoted_for = _OUTVOTED_FOR_CHECKS + 1
        self._doubted_against = record.trusted_at
        self._outvoted_for = max(self._outvoted_for - 1, 0)

    def _store_reading(self, database: Database) -> ClockRecord:
        with database.write() as connection:
            now = times.now()
            record = (clock.read(connection) or ClockRecord.first(now)).after_reading(now)
            # An outvoted process reports how far it went only when its clock has been corrected.
            # Otherwise the others would search for its mistakes every second.
            if not self.is_outvoted:
                record = record._replace(reached=max(record.reached, now, self._read_at or 0))
            clock.save(connection, record)
        return record


def _rewind(installation: Installation, record: ClockRecord, horizon: Instant) -> None:
    """`reached` goes back last, so a rewind that is cut short is run again."""
    database = installation.database
    log.warning("taking back what was done while the clock was ahead")
    redated = _ALERTS_AT_ONCE
    while redated == _ALERTS_AT_ONCE:
        with database.write() as connection:
            redated = rewinding.redate_alerts(connection, horizon, times.now(), _ALERTS_AT_ONCE)
    with database.read() as connection:
        decided = rewinding.decided_after(connection, horizon)
    for some in bulk.in_turns(decided):
        with database.write() as connection:
            _take_back_decisions(installation, connection, some["order_id"].to_list(), horizon)
            state.note_rewind(connection)
    watermarks.watch_again(database, times.now())
    with database.write() as connection:
        now, latest = times.now(), clock.read(connection)
        rewinding.resume_webhooks(connection, horizon, now)
        state.change(connection, health_checked_at=0)
        # If it has moved meanwhile, a wrong clock is still at work, and the next check goes again.
        if latest and latest.reached == record.reached:
            clock.save(connection, latest._replace(reached=min(latest.reached, now)))


def _take_back_decisions(
    installation: Installation, connection: Connection, order_ids: list[str], horizon: Instant
) -> None:
    """An open alert that nobody has touched is withdrawn. With any other, the decision stands."""
    now, theirs = times.now(), alerts.of_orders(connection, order_ids)
    standing = {a.order_id for a in theirs if a.status != "open" or a.result or a.by_hand}
    changes = [(a, a.close("withdrawn", now)) for a in theirs if a.order_id not in standing]
    alert_log.record(installation, connection, changes)
    rewinding.redate_decisions(connection, list(standing), horizon, now)
    rewinding.reopen_decisions(connection, list(set(order_ids) - standing), horizon, now)
