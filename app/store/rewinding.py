"""Finding and undoing what was stored while the clock was ahead.

Some of these queries read a whole table. They run only after the clock has gone back.
"""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection, case, delete, select, update

from app.domain.times import Instant
from app.store.engine import bulk
from app.store.tables.calls import alerts
from app.store.tables.orders import final_decisions, orders, snapshots
from app.store.tables.webhooks import outbox, webhooks


def delete_snapshots(connection: Connection, *, after: Instant) -> None:
    connection.execute(delete(snapshots).where(snapshots.c.as_of > after))


def dropped_watches(connection: Connection, now: Instant) -> pl.DataFrame:
    """The `order_id`s of open orders with no next look, or with only routine looks left."""
    query = select(orders.c.order_id).where(
        (orders.c.watch == "following")
        | ((orders.c.watch == "waiting") & orders.c.look_at.is_(None)),
        orders.c.promised_at >= now,
        orders.c.delivered_at.is_(None),
        orders.c.cancelled_at.is_(None),
    )
    return bulk.frame(connection, query)


def decided_after(connection: Connection, horizon: Instant) -> pl.DataFrame:
    """The `order_id`s that the watcher decided after then. Checkout's answers always stand."""
    query = select(orders.c.order_id).where(
        orders.c.order_id == final_decisions.c.order_id,
        final_decisions.c.decided_at > horizon,
        final_decisions.c.decided_at != orders.c.decided_at,
    )
    return bulk.frame(connection, query.distinct())


def reopen_decisions(
    connection: Connection, order_ids: Sequence[str], horizon: Instant, now: Instant
) -> None:
    """Delete these orders' decisions after `horizon`, and have the watcher look at them at once."""
    theirs = final_decisions.c.order_id.in_(order_ids)
    connection.execute(
        delete(final_decisions).where(theirs, final_decisions.c.decided_at > horizon)
    )
    has_decision = select(final_decisions).where(final_decisions.c.order_id == orders.c.order_id)
    status = case((has_decision.exists(), "following"), else_="waiting")
    watched = orders.c.order_id.in_(order_ids) & orders.c.moved_by_customer_at.is_(None)
    connection.execute(update(orders).where(watched).values(watch=status, look_at=now))


def redate_decisions(
    connection: Connection, order_ids: Sequence[str], horizon: Instant, now: Instant
) -> None:
    """For decisions that stand. They must not use up the calls of a day that is still to come."""
    early = final_decisions.c.order_id.in_(order_ids) & (final_decisions.c.decided_at > horizon)
    counts_at = case((final_decisions.c.counts_at.is_not(None), now))
    connection.execute(
        update(final_decisions).where(early).values(decided_at=now, counts_at=counts_at)
    )


def redate_alerts(connection: Connection, horizon: Instant, now: Instant, limit: int) -> int:
    """A lease or a wait that began after `horizon` begins now. Returns how many alerts changed."""
    early = select(alerts.c.id).where(alerts.c.updated_at > horizon)
    ahead_by = alerts.c.updated_at - now
    timers = {name: alerts.c[name] - ahead_by for name in ("lease_expires_at", "wrap_up_until")}
    moved = update(alerts).where(alerts.c.id.in_(early.order_by(alerts.c.updated_at).limit(limit)))
    return connection.execute(
        moved.values(
            **timers,
            # A time that was agreed with the customer is not the clock's.
            retry_at=case(
                (alerts.c.retry_at == alerts.c.call_back_at, alerts.c.retry_at),
                else_=alerts.c.retry_at - ahead_by,
            ),
            created_at=case((alerts.c.created_at > horizon, now), else_=alerts.c.created_at),
            updated_at=now,
        )
    ).rowcount


def resume_webhooks(connection: Connection, horizon: Instant, now: Instant) -> None:
    connection.execute(update(outbox).where(outbox.c.due_at > horizon).values(due_at=now))
    paused = webhooks.c.paused_until > horizon
    connection.execute(update(webhooks).where(paused).values(paused_until=now))
