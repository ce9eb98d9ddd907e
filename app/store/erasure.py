"""Erasing contact details and call notes, wherever they are kept."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select, update

from app.domain.alerts import IN_QUEUE
from app.domain.times import DAY, Instant
from app.store import phones
from app.store.tables.calls import alert_events, alerts
from app.store.tables.orders import orders

# Long enough for a weekend, even with a retention of no days.
_TIME_TO_CALL = 3 * DAY


def erase(connection: Connection, order_ids: Sequence[str]) -> None:
    phones.remove(connection, order_ids)
    for table, column in ((orders, "contact"), (alert_events, "note")):
        theirs = table.c.order_id.in_(order_ids) & table.c[column].is_not(None)
        connection.execute(update(table).where(theirs).values({column: None}))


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
