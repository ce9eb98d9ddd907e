"""The watcher: it looks at the orders that are due, and stores what follows.

It keeps nothing in memory, so a restart loses nothing. Several replicas may score the same orders.
The first to store a look moves the order's `look_at`, and the others then skip that order.
"""

from typing import Any

import orjson
import polars as pl
from sqlalchemy import Connection

from app.domain import times
from app.domain.costs import PRICES
from app.domain.decisions import WatchStatus
from app.domain.lateness import ENDED
from app.domain.orders import Order
from app.domain.outcomes import Outcome
from app.domain.times import Instant
from app.services.checkout.capacity import Capacity
from app.services.checkout.decider import Decider
from app.services.checkout.scoring import ScoredOrder
from app.services.shared import metrics
from app.services.shared.installation import Installation
from app.services.watching import outlook, rescheduling
from app.store import clock, orders, watches
from app.store.engine import bulk

_MOST_AT_ONCE = 200_000
_SCORED_AT_ONCE = 20_000
# Checkout waits while a transaction lasts, and these take about as long as one of its own.
_STORED_AT_ONCE = 40
_LOOK = ("order_id", "late_probability", "model_version")


def has_work(installation: Installation) -> bool:
    with installation.database.read() as connection:
        is_due = watches.earliest_due(connection, times.now()) is not None
        return is_due or rescheduling.is_needed(installation, connection)


def look_at_due_orders(installation: Installation) -> int:
    """Returns the number of alerts that were raised."""
    rescheduling.reschedule(installation)
    # The watermark is older than these rows, so every outcome up to it has been applied to them.
    now = times.now()
    with installation.database.read() as connection:
        due = watches.due(connection, now, _MOST_AT_ONCE)
    is_open = ENDED.is_null() & (pl.col("promised_at") >= now)
    parts = due.filter(is_open).iter_slices(_SCORED_AT_ONCE)
    scored = [outlook.of_orders(installation, part, now).select(*_LOOK, *PRICES) for part in parts]
    # The most valuable come first, both for the daily cap and for the agents.
    best_first = pl.concat([due.select(*_LOOK, *PRICES).clear(), *scored]).sort(
        installation.policy.expected_saving_of_each(pl.col("late_probability")), descending=True
    )
    looks = pl.concat([best_first.select(_LOOK), due.filter(~is_open).select(_LOOK)])
    return store_looks(installation, looks.with_columns(simulated_at=None))


def store_looks(installation: Installation, looks: pl.DataFrame) -> int:
    """`looks` has `order_id`, `late_probability`, `model_version` and `simulated_at`.

    That last column is null, except where a simulation gives each look its own time.
    """
    Capacity.of(installation.database).read_ahead(installation)
    raised = 0
    for some in bulk.in_turns(looks, _STORED_AT_ONCE):
        with installation.database.write() as connection:
            installation, now = installation.seen_through(connection), times.now()
            clock.reach(connection, now)
            rows = watches.to_decide(connection, some["order_id"].to_list())
            decider = Decider(installation, connection)
            changes: dict[str, tuple[WatchStatus | None, Instant | None]] = {}
            for order_id, probability, model_version, simulated_at in some.iter_rows():
                row, at = rows[order_id], simulated_at or now
                if row.look_at is None or row.look_at > at:
                    continue
                if Outcome.of(row).ended_at or row.promised_at < at:
                    changes[order_id] = row.watch, None
                else:
                    changes[order_id] = _decide(decider, row, probability, model_version, at)
            watches.move_on(connection, changes)
            decider.store(now)
        raised += len(decider.raised)
    return raised


def follow_moved_promise(installation: Installation, connection: Connection, order_id: str) -> None:
    """If the business has postponed the promise, it alerts. If the customer has, watching ends."""
    row, now = orders.get(connection, order_id), times.now()
    if row.watch in (None, "done"):
        return
    if row.moved_by_customer_at:
        watches.move_on(connection, {order_id: ("done", None)})
    elif row.moved_promise > row.promised_at and not Outcome.of(row).ended_at:
        decider = Decider(installation.seen_through(connection), connection)
        watches.move_on(connection, {order_id: _decide(decider, row, 1.0, row.model_version, now)})
        decider.store(now)
        metrics.ALERTS.inc(len(decider.raised))


def _decide(
    decider: Decider, row: Any, probability: float, model_version: str, now: Instant
) -> tuple[WatchStatus | None, Instant | None]:
    """The order's new status, and the time of its next look."""
    order = Order(
        order_id=row.order_id,
        ordered_at=row.ordered_at,
        promised_at=row.promised_at,
        moved_promise=row.moved_promise,
        fields={},
        contact=orjson.loads(row.contact or "null"),
        prices=orders.prices_of(row),
    )
    scored = ScoredOrder(order, probability, model_version, warnings=[])
    _, watch = decider.decide(scored, now, in_control=bool(row.in_control), watch=row.watch)
    assert watch
    return watch.watch, watch.look_at
