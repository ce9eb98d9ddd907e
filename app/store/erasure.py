"""Erasing contact details and call notes, wherever they are kept."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, update

from app.domain.alerts import IN_QUEUE
from app.domain.period import Period
from app.domain.times import DAY, Instant
from app.store import phones
from app.store.periods import within
from app.store.tables.calls import alert_events, alerts
from app.store.tables.installation import state
from app.store.tables.orders import orders

# Long enough for a weekend, even with a retention of no days.
_TIME_TO_CALL = 3 * DAY


def erase(connection: Connection, order_ids: Sequence[str]) -> None:
    phones.remove(connection, order_ids)
    for table, column in ((orders, "contact"), (alert_events, "note")):
        theirs = table.c.order_id.in_(order_ids) & table.c[column].is_not(None)
        connection.execute(update(table).where(theirs).values({column: None}))


class Swept(NamedTuple):
    """Orders placed before `through`, with ids up to `last_id`, have no personal field left."""

    through: Instant
    last_id: int


def swept(connection: Connection) -> Swept:
    through, last_id = connection.execute(select(*state.c["swept_through", "swept_id"])).one()
    return Swept(through or 0, last_id or 0)


def next_to_sweep(
    connection: Connection, done: Swept, cutoff: Instant, limit: int
) -> tuple[list[Any], Swept]:
    """About that many orders that were placed before `cutoff`, and what is swept after them."""
    newest = connection.scalar(select(func.max(orders.c.id))) or 0
    if not done.through:
        done = Swept(0, newest)
    # An order may be stored long after it was placed, when the sweep has already passed its time.
    last_id = max(min(newest, done.last_id + 10 * limit), done.last_id)
    is_new = orders.c.id.between(done.last_id + 1, last_id) & (
        orders.c.ordered_at + 0 < done.through
    )
    placed = select(orders.c.ordered_at).where(
        within(orders.c.ordered_at, Period(done.through, cutoff))
    )
    last = connection.scalar(placed.order_by(orders.c.ordered_at).offset(limit).limit(1))
    stretch = Period(done.through, max(done.through, cutoff if last is None else last + 1))
    rows = select(orders.c.order_id, orders.c.fields).where(orders.c.fields.is_not(None))
    found = [
        *connection.execute(rows.where(is_new)),
        *connection.execute(rows.where(within(orders.c.ordered_at, stretch))),
    ]
    is_idle = not found and last_id - done.last_id < limit and done.through
    return found, done if is_idle else Swept(stretch.end, last_id)


def ended_before(connection: Connection, cutoff: Instant, limit: int) -> list[str]:
    """Orders with details still kept, whose outcome or, with none, promise came before then.

    A call that is still owed keeps its details, counted from its own time.
    """
    ends = ("delivered_at", "cancelled_at", "moved_promise", "promised_at", "ordered_at")
    ended = select(orders.c.order_id).where(func.coalesce(*orders.c[*ends]) < cutoff).limit(limit)
    owed = select(alerts.c.id).where(
        alerts.c.order_id == orders.c.order_id,
        (alerts.c.status + "").in_(IN_QUEUE),
        func.coalesce(alerts.c.call_back_at, alerts.c.updated_at) >= cutoff - _TIME_TO_CALL,
    )
    ended = ended.where(~owed.exists())
    noted = ended.join(alert_events, alert_events.c.order_id == orders.c.order_id)
    expired: list[str] = []
    for query, detail in ((ended, orders.c.contact), (noted, alert_events.c.note)):
        # In the order of the detail's partial index, so that no other is used.
        ordered_at = detail.table.c.ordered_at
        kept = query.where(detail.is_not(None), ordered_at < cutoff).order_by(ordered_at)
        expired += connection.scalars(kept)
    return expired
