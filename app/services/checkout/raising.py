"""Putting new alerts in the call queue."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.domain.alerts import Alert
from app.domain.orders import Order
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import Instant
from app.services.checkout.scoring import ScoredOrder
from app.services.shared import alert_log, outbox
from app.services.shared.alert_log import Change
from app.services.shared.installation import Installation
from app.store import alerts
from app.store.alerts import Raised


def new_alert(order: Order, probability: float, policy: Policy, now: Instant) -> Alert:
    return Alert(
        order.order_id,
        probability,
        policy.with_prices(order.prices).expected_saving(probability),
        order.ordered_at,
        order.moved_promise or order.promised_at,
        created_at=now,
        updated_at=now,
    )


def raised_by_model(scored: ScoredOrder, outcome: Outcome, policy: Policy, now: Instant) -> Raised:
    """An alert is closed from the start if its order has ended, or its promise has passed."""
    alert = new_alert(scored.order, scored.probability, policy, now)
    alert.apply_outcome(outcome, now)
    alert.catch_up(now)
    return Raised(alert, b"" if scored.features is None else scored.features.tobytes())


def store_new(
    installation: Installation, connection: Connection, raised: Sequence[Raised], now: Instant
) -> None:
    alerts.add(connection, raised)
    new = [each.alert for each in raised]
    outbox.publish(connection, installation.state.webhooks, "alert.created", new, now)


def store_later(
    installation: Installation, connection: Connection, raised: Sequence[Raised], now: Instant
) -> None:
    """After checkout, an agent may already have given the order an alert by hand."""
    new = {each.alert.order_id: each for each in raised}
    changes: list[Change] = []
    for alert in alerts.of_orders(connection, list(new)):
        alert.late_probability = new.pop(alert.order_id).alert.late_probability
        changes.append((alert, alert.raise_again(now)))
    alert_log.record(installation, connection, changes)
    store_new(installation, connection, list(new.values()), now)
