"""Working the alerts: claiming, resolving and releasing them, and what time does to them."""

from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection

from app.domain import times
from app.domain.alerts import Alert, AlertEvent, Result
from app.domain.outcomes import Outcome
from app.domain.times import Instant
from app.errors import BadInput, NotFound
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.store import alerts

_AT_ONCE = 500


def claim_next(installation: Installation, agent: str) -> Alert | None:
    """The open alert with the highest expected saving, if there is one."""
    catch_up(installation, turns=1)
    with installation.database.write() as connection:
        now = times.now()
        if alert := alerts.next_best(connection, now):
            record(
                installation, connection, [(alert, alert.claim(agent, installation.policy, now))]
            )
    return alert


def claim(installation: Installation, order_id: str, agent: str) -> Alert:
    return _change(
        installation, order_id, lambda alert, now: alert.claim(agent, installation.policy, now)
    )


def release(installation: Installation, order_id: str, agent: str) -> Alert:
    return _change(installation, order_id, lambda alert, now: alert.release(agent, now))


def resolve(
    installation: Installation,
    order_id: str,
    agent: str,
    result: Result,
    *,
    note: str | None = None,
    retry_at: str | None = None,
    attempt: int | None = None,
) -> Alert:
    with BadInput.naming("retry_at"):
        agreed = times.parse_time(retry_at, installation.policy.timezone) if retry_at else None
        if agreed and result != "no_answer":
            raise ValueError("goes only with the result no_answer")

    with installation.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        if not alert.has_result(agent, result, attempt, alerts.history(connection, order_id)):
            lapsed = alert.catch_up(now)
            call = alert.resolve(
                agent, result, installation.policy, now, note=note or None, retry_at=agreed
            )
            record(installation, connection, [(alert, lapsed), (alert, call)])
    return alert


def catch_up(installation: Installation, turns: int = 100) -> None:
    """Return alerts whose lease has run out, and close those whose promise has passed."""
    for _ in range(turns):
        with installation.database.read() as connection:
            if not alerts.overtaken_by_time(connection, times.now(), limit=1):
                return
        with installation.database.write() as connection:
            now = times.now()
            due = alerts.overtaken_by_time(connection, now, limit=_AT_ONCE)
            record(installation, connection, [(alert, alert.catch_up(now)) for alert in due])


def apply_outcomes(
    installation: Installation, connection: Connection, outcomes: Mapping[str, Outcome]
) -> None:
    """Close or reopen the alerts of these orders."""
    now, theirs = times.now(), alerts.of_orders(connection, list(outcomes))
    changes = [(alert, alert.apply_outcome(outcomes[alert.order_id], now)) for alert in theirs]
    record(installation, connection, changes)


def record(
    installation: Installation,
    connection: Connection,
    changes: Sequence[tuple[Alert, AlertEvent | None]],
) -> None:
    """Store each changed alert, with its event and its webhook messages."""
    made = [(alert, event) for alert, event in changes if event]
    for alert, event in made:
        alert.updated_at = event.at
    if made:
        alerts.save(connection, made)
        changed = list({alert.order_id: alert for alert, _ in made}.values())
        outbox.publish(
            connection, installation.state.webhooks, "alert.updated", changed, changed[0].updated_at
        )


def find(connection: Connection, order_id: str) -> Alert:
    if found := alerts.of_orders(connection, [order_id]):
        return found[0]
    raise NotFound(f"Order {order_id!r} has no alert. GET /orders/{{order_id}} shows its decision.")


def _change(
    installation: Installation, order_id: str, change: Callable[[Alert, Instant], AlertEvent | None]
) -> Alert:
    with installation.database.write() as connection:
        alert, now = find(connection, order_id), times.now()
        record(
            installation, connection, [(alert, alert.catch_up(now)), (alert, change(alert, now))]
        )
    return alert
