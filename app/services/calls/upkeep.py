"""Keeping the queue true as time passes, prices change and orders arrive."""

import time
from contextlib import suppress

from app.domain import times
from app.domain.outcomes import Outcome
from app.errors import Unavailable
from app.services.shared import alert_log
from app.services.shared.installation import Installation
from app.store import alerts, orders, phones, state
from app.store.engine.database import Database

_AT_ONCE = 500
_PHONES_AT_ONCE = 200
# Between two turns with the write lock, so that checkout gets it.
_PAUSE_SECONDS = 0.002


def catch_up(installation: Installation, turns: int = 100) -> None:
    """Return alerts whose lease has run out, and close those whose promise has passed."""
    _follow_prices(installation)
    for _ in range(turns):
        with installation.database.read() as connection:
            if not alerts.overtaken_by_time(connection, times.now(), limit=1):
                return
        with installation.database.write() as connection:
            now = times.now()
            due = alerts.overtaken_by_time(connection, now, limit=_AT_ONCE)
            alert_log.record(installation, connection, [(a, a.catch_up(now)) for a in due])


def catch_up_to_read(installation: Installation) -> None:
    """A read is still answered while the database takes no writes."""
    with suppress(Unavailable):
        catch_up(installation, turns=1)


def recover_from_a_fast_clock(installation: Installation) -> None:
    """Reopens the alerts that a clock expired while it was ahead."""
    while True:
        # The margin keeps two replicas whose clocks differ a little from undoing each other.
        ahead = times.now() + times.MINUTE
        with installation.database.read() as connection:
            if not alerts.expired_early(connection, ahead, limit=1):
                return
        with installation.database.write() as connection:
            now, early = times.now(), alerts.expired_early(connection, ahead, limit=_AT_ONCE)
            ends = {a.order_id: Outcome.of(orders.get(connection, a.order_id)) for a in early}
            changes = [(a, a.take_back_expiry(ends[a.order_id], now)) for a in early]
            alert_log.record(installation, connection, changes)


def index_phones(database: Database) -> None:
    while True:
        with database.read() as connection:
            if not phones.has_new(connection):
                return
        with database.write() as connection:
            if phones.index_new(connection, _PHONES_AT_ONCE) < _PHONES_AT_ONCE:
                return
        time.sleep(_PAUSE_SECONDS)


def _follow_prices(installation: Installation) -> None:
    """After a change of policy, the queue is ordered by what is at stake now."""
    version, database = installation.state.policy_version, installation.database
    with database.read() as connection:
        priced_under = alerts.priced_under(connection)
        if priced_under >= version:
            return
        is_same = priced_under and installation.policy_of(priced_under).costs == (
            installation.policy.costs
        )
        live = [] if is_same and priced_under == version - 1 else alerts.live_ids(connection)
    for start in range(0, len(live), _AT_ONCE):
        with database.write() as connection:
            some = alerts.of_orders(connection, live[start : start + _AT_ONCE])
            alerts.save(connection, alert_log.reprice(installation, connection, some))
        time.sleep(_PAUSE_SECONDS)
    with database.write() as connection:
        state.change(connection, priced_under=max(version, alerts.priced_under(connection)))
