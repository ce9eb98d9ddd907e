"""Storing what happens to alerts, each change with its event and its webhook messages."""

from collections.abc import Sequence
from typing import TypeAlias

from sqlalchemy import Connection

from app.domain.alerts import Alert
from app.domain.calls import AlertEvent
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.store import alerts, orders

Change: TypeAlias = tuple[Alert, AlertEvent | None]

_NO_REOPENING = ("claimed", "renewed", "released", "lease_expired")


def record(installation: Installation, connection: Connection, changes: Sequence[Change]) -> None:
    made = [(alert, event) for alert, event in changes if event]
    if not made:
        return
    for alert, event in made:
        alert.updated_at = event.at
    changed = list({alert.order_id: alert for alert, _ in made}.values())
    # One that has just been reopened may have missed a change of prices.
    reprice(installation, connection, [a for a, event in made if event.action not in _NO_REOPENING])
    alerts.save(connection, changed)
    alerts.add_events(connection, made)
    webhooks = installation.state.webhooks
    outbox.publish(connection, webhooks, "alert.updated", changed, changed[0].updated_at)


def reprice(
    installation: Installation, connection: Connection, some: Sequence[Alert]
) -> list[Alert]:
    """Gives the live ones their saving at the prices now in force. Returns those that changed."""
    live = {alert.order_id: alert for alert in some if alert.is_live}
    if not live:
        return []
    policy, changed = installation.seen_through(connection).policy, []
    for order_id, prices in orders.own_prices(connection, list(live)).items():
        alert = live[order_id]
        saving = policy.with_prices(prices).expected_saving(alert.late_probability)
        if saving != alert.expected_saving:
            alert.expected_saving = saving
            changed.append(alert)
    return changed
