"""Storing a group's decisions, with their alerts and webhooks, in one transaction."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from app.domain import times
from app.domain.alerts import Alert, ended_by
from app.domain.contacts import phone_key
from app.domain.policy import Policy
from app.domain.times import Instant
from app.services.checkout.capacity import Capacity
from app.services.shared import metrics, outbox
from app.services.shared.installation import Current, Installation
from app.store import alerts, orders, state
from app.store.alerts import Raised
from app.store.orders import Decided, Outcome

Scored: TypeAlias = tuple[Decided, NDArray[np.float32], int]
"""A decision by the threshold alone, with the features of its group and its row in them."""

_NO_OUTCOME = Outcome(None, None)


class Outdated(Exception):
    """The policy or the watermark has changed since these orders were scored."""


class Decider:
    def __init__(self, site: Installation, capacity: Capacity) -> None:
        self._site = site
        self._capacity = capacity

    def store(self, scored: Sequence[Scored], current: Current) -> list[tuple[Decided, bool]]:
        """Each order's decision, and whether it is new. A known order keeps its first."""
        if not scored:
            return []
        policy = current.policy
        self._capacity.prepare((one[0] for one in scored), current)
        answers, new, raised, taken_over = [], [], [], {}
        with self._site.database.write() as connection:
            if state.revision(connection) != current.revision:
                raise Outdated
            now = times.now()
            known, undecided = orders.known(connection, [one[0].order_id for one in scored])
            calls = self._capacity.in_transaction(connection, current)
            for decided, features, row in scored:
                order_id = decided.order_id
                if order_id in known:
                    answers.append((known[order_id], False))
                    continue
                if order_id in undecided:
                    taken_over[order_id] = _if_possible(undecided[order_id], decided)
                if decided.late_probability >= decided.threshold:
                    if calls and not calls.worth_one(decided):
                        decided = decided._replace(held_back="capacity")
                    elif policy.control_share and policy.leaves_alone(order_id, current.salt):
                        decided = decided._replace(held_back="control")
                    else:
                        if calls:
                            calls.spend_one(decided)
                        alert = new_alert(
                            decided, taken_over.get(order_id, _NO_OUTCOME), policy, now
                        )
                        phone = decided.contact and phone_of(decided.contact, policy)
                        raised.append(Raised(alert, phone, features[row].tobytes()))
                known[order_id] = decided
                new.append(decided)
                answers.append((decided, True))
            orders.add(connection, new, taken_over)
            alerts.add(connection, raised)
            outbox.publish(connection, current, "alert.created", [r.alert for r in raised], now)
        metrics.DECISIONS.inc(len(new))
        metrics.ALERTS.inc(len(raised))
        return answers


def phone_of(contact: str, policy: Policy) -> str | None:
    """The number by which the customer's alert can be found."""
    phone = orjson.loads(contact).get("phone")
    return phone_key(str(phone), policy.timezone) if phone else None


def _if_possible(outcome: Outcome, decided: Decided) -> Outcome:
    """An outcome from before the order was placed belongs to an older order with the same id."""
    ended = outcome.delivered_at or outcome.cancelled_at
    return outcome if ended and ended >= decided.ordered_at - times.CLOCK_SKEW else _NO_OUTCOME


def new_alert(decided: Decided, outcome: Outcome, policy: Policy, now: Instant) -> Alert:
    probability = decided.late_probability
    alert = Alert(
        decided.order_id,
        probability,
        policy.expected_saving(probability),
        decided.ordered_at,
        decided.promised_at,
        created_at=now,
        updated_at=now,
    )
    if reason := ended_by(*outcome):
        alert.close(reason, now)
    alert.catch_up(now)
    return alert
