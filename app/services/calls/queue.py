"""Working the alerts: claiming, resolving and releasing them, and what time does to them."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection

from app.domain import times
from app.domain.alerts import Alert, Event, Result, ended_by
from app.domain.times import Instant
from app.errors import BadInput, NotFound
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.store import alerts

_A_TURN = 500


def claim_next(site: Installation, agent: str) -> Alert | None:
    """The open alert with the highest expected saving, if there is one."""
    catch_up(site, turns=1)
    with site.database.write() as connection:
        now = times.now()
        if alert := alerts.next_best(connection, now):
            record(site, connection, [(alert, alert.claim(agent, site.policy, now))])
    return alert


def claim(site: Installation, order_id: str, agent: str) -> Alert:
    return _change(site, order_id, lambda alert, now: alert.claim(agent, site.policy, now))


def release(site: Installation, order_id: str, agent: str) -> Alert:
    return _change(site, order_id, lambda alert, now: alert.release(agent, now))


def resolve(
    site: Installation,
    order_id: str,
    agent: str,
    result: Result,
    *,
    note: str | None = None,
    retry_at: str | None = None,
    attempt: int | None = None,
) -> Alert:
    with BadInput.naming("retry_at"):
        agreed = times.parse_time(retry_at, site.policy.timezone) if retry_at else None
        if agreed and result != "no_answer":
            raise ValueError("goes only with the result no_answer")

    with site.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        if not alert.has_result(agent, result, attempt, alerts.history(connection, order_id)):
            lapsed = alert.catch_up(now)
            call = alert.resolve(
                agent, result, site.policy, now, note=note or None, retry_at=agreed
            )
            record(site, connection, [(alert, lapsed), (alert, call)])
    return alert


def catch_up(site: Installation, turns: int = 100) -> None:
    """Return alerts whose lease has run out, and close those whose promise has passed."""
    for _ in range(turns):
        with site.database.read() as connection:
            if not alerts.overtaken_by_time(connection, times.now(), limit=1):
                return
        with site.database.write() as connection:
            now = times.now()
            due = alerts.overtaken_by_time(connection, now, limit=_A_TURN)
            record(site, connection, [(alert, alert.catch_up(now)) for alert in due])


def follow_outcomes(site: Installation, connection: Connection, outcomes: Sequence[Any]) -> None:
    """Tell the alerts of these orders of their new `delivered_at` and `cancelled_at`."""
    why = {row["order_id"]: ended_by(row["delivered_at"], row["cancelled_at"]) for row in outcomes}
    now, theirs = times.now(), alerts.of_orders(connection, list(why))
    record(site, connection, [(a, a.hear(why[a.order_id], now)) for a in theirs])


def record(
    site: Installation, connection: Connection, changes: Sequence[tuple[Alert, Event | None]]
) -> None:
    """Store each changed alert, with its event and its webhook messages."""
    made = [(alert, event) for alert, event in changes if event]
    for alert, event in made:
        alert.updated_at = event.at
    if made:
        alerts.save(connection, made)
        changed = list({alert.order_id: alert for alert, _ in made}.values())
        outbox.publish(connection, site.current, "alert.updated", changed, changed[0].updated_at)


def find(connection: Connection, order_id: str) -> Alert:
    if found := alerts.of_orders(connection, [order_id]):
        return found[0]
    raise NotFound(f"Order {order_id!r} has no alert. GET /orders/{{order_id}} shows its decision.")


def _change(
    site: Installation, order_id: str, change: Callable[[Alert, Instant], Event | None]
) -> Alert:
    with site.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        record(site, connection, [(alert, alert.catch_up(now)), (alert, change(alert, now))])
    return alert
