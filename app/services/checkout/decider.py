"""Applying the decision rule inside a transaction, at checkout and at every later look."""

from sqlalchemy import Connection

from app.domain import schedule
from app.domain.decisions import Decision, Verdict, WatchStatus, decide
from app.domain.outcomes import Outcome
from app.domain.times import Instant
from app.services.checkout import raising
from app.services.checkout.capacity import Capacity
from app.services.checkout.scoring import ScoredOrder
from app.services.shared.installation import Installation
from app.store import watches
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
        self._installation = installation
        self._state = installation.state
        self._is_later = False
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
            self.raised.append(raising.raised_by_model(scored, outcome or Outcome(), policy, now))
            self._is_later = watch is not None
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
        store = raising.store_later if self._is_later else raising.store_new
        store(self._installation, self._connection, self.raised, now)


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
        policy_version=policy_version,
        model_version=scored.model_version,
        short_notice=verdict.short_notice,
        warnings=warnings,
    )
