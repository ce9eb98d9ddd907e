"""Putting new alerts into the queue."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from app.domain.alerts import Alert
from app.domain.contacts import phone_key
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import Instant
from app.services.checkout.scoring import ScoredOrder
from app.services.shared import outbox
from app.services.shared.installation import SharedState
from app.store import alerts
from app.store.alerts import Raised


def new_alert(scored: ScoredOrder, outcome: Outcome, policy: Policy, now: Instant) -> Raised:
    """It is closed from the start if its order has ended, or its promise has passed."""
    order = scored.order
    alert = Alert(
        order.order_id,
        scored.probability,
        policy.expected_saving(scored.probability),
        order.ordered_at,
        order.promised_at,
        created_at=now,
        updated_at=now,
    )
    alert.apply_outcome(outcome, now)
    alert.catch_up(now)
    return Raised(alert, phone_of(order.contact, policy), scored.features.tobytes())


def add(connection: Connection, state: SharedState, raised: Sequence[Raised], now: Instant) -> None:
    alerts.add(connection, raised)
    outbox.publish(connection, state.webhooks, "alert.created", [r.alert for r in raised], now)


def phone_of(contact: Mapping[str, Any] | None, policy: Policy) -> str | None:
    """The number by which the customer's alert can be found."""
    phone = contact and contact.get("phone")
    return phone_key(str(phone), policy.timezone) if phone else None
