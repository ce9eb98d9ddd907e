"""Applying the decision rule inside a transaction, at checkout and at every later look."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from app.domain import schedule
from app.domain.alerts import Alert
from app.domain.contacts import phone_key
from app.domain.decisions import Decision, Verdict, WatchStatus, decide
from app.domain.outcomes import Outcome
from app.domain.policy import Policy
from app.domain.times import Instant
from app.services.checkout.capacity import Capacity
from app.services.checkout.scoring import ScoredOrder
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.store import alerts, watches
from app.store.alerts import Raised
from app.store.orders import Watch
from app.store.watches import FinalDecision

_PROMISE_HAS_PASSED = (
    "promised_at: it has already passed, so no call can be made. If it should not have, check its "
    "time zone: a time with no offset is read in the policy's."
)


class Decider:
    """Collects the alerts and final decisions of one transaction. `store` writes them."""

    def __init__(self, installation: Installation, connection: Connection) -> None:
        self._state = installation.state
        self._connection = connection
        self._budget = Capacity.of(installation.database).budget(installation, connection)
        self._final: list[FinalDecision] = []
        self.raised: list[Raised] = []

    def decide(
        self,
        scored: ScoredOrder,
        now: Instant,
        *,
        in_control: bool,
        watch: WatchStatus | None = None,
        outcome: Outcome | None = None,
    ) -> tuple[Decision, Watch | None]:
        """The decision, and how the order is watched from now on."""
        order, policy, budget = scored.order, self._state.policy, self._budget
        verdict = decide(
            order,
            scored.probability,
            policy,
            now,
            watch=watch,
            in_control=in_control,
            budget=budget,
        )
        decision = as_decision(scored, verdict, self._state.policy_version, now)
        verdict.record_in(budget, order, scored.probability)
        if verdict.alert:
            self._raise(scored, outcome or Outcome(), now)
        if verdict.watch is None or order.promised_at is None:
            return decision, None
        if verdict.is_final:
            self._final.append(FinalDecision(decision, order.ordered_at, verdict.counts_at))
        look_at = None
        if verdict.watch != "done":
            is_waiting = verdict.watch == "waiting"
            look_at = schedule.next_look(
                order.ordered_at, order.promised_at, policy, now, waiting=is_waiting
            )
        return decision, Watch(verdict.watch, look_at, in_control)

    def store(self, now: Instant) -> None:
        watches.add_decisions(self._connection, self._final)
        alerts.add(self._connection, self.raised)
        new = [raised.alert for raised in self.raised]
        outbox.publish(self._connection, self._state.webhooks, "alert.created", new, now)

    def _raise(self, scored: ScoredOrder, outcome: Outcome, now: Instant) -> None:
        """An alert is closed from the start if its order has ended, or its promise has passed."""
        order, policy = scored.order, self._state.policy
        alert = Alert(
            order.order_id,
            scored.probability,
            policy.with_prices(order.prices).expected_saving(scored.probability),
            order.ordered_at,
            order.moved_promise or order.promised_at,
            created_at=now,
            updated_at=now,
        )
        alert.apply_outcome(outcome, now)
        alert.catch_up(now)
        features = b"" if scored.features is None else scored.features.tobytes()
        self.raised.append(Raised(alert, phone_of(order.contact, policy), features))


def as_decision(
    scored: ScoredOrder, verdict: Verdict, policy_version: int, now: Instant
) -> Decision:
    promise, warnings = scored.order.moved_promise or scored.order.promised_at, scored.warnings
    if promise is not None and promise < now:
        warnings = [*warnings, _PROMISE_HAS_PASSED]
    return Decision(
        order_id=scored.order.order_id,
        decided_at=now,
        late_probability=scored.probability,
        threshold=verdict.threshold,
        alert=verdict.alert,
        held_back=verdict.held_back,
        short_notice=verdict.short_notice,
        policy_version=policy_version,
        model_version=scored.model_version,
        warnings=warnings,
    )


def phone_of(contact: Mapping[str, Any] | None, policy: Policy) -> str | None:
    """The number by which the customer's alert can be found."""
    phone = contact and contact.get("phone")
    return phone_key(str(phone), policy.timezone) if phone else None
