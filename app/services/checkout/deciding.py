"""Deciding a group of scored orders, and storing them with their alerts in one transaction."""

from collections.abc import Callable, Sequence

from app.domain import times
from app.domain.decisions import Decision, decide
from app.domain.orders import Order
from app.domain.outcomes import Outcome, merge
from app.domain.pacing import CallBudget
from app.domain.times import Instant
from app.services.checkout import raising
from app.services.checkout.capacity import Capacity
from app.services.checkout.scoring import ScoredOrder
from app.services.shared import metrics
from app.services.shared.installation import Installation, SharedState
from app.store import orders
from app.store.orders import DecidedOrder


def dry_run(installation: Installation, scored: Sequence[ScoredOrder]) -> list[Decision]:
    """By the threshold alone, without the daily cap and the control group."""
    now = times.now()
    return [_decision(each, installation.state, now) for each in scored]


def store(
    installation: Installation,
    capacity: Capacity,
    scored: Sequence[ScoredOrder],
    *,
    simulated_time: Callable[[Order], Instant] | None = None,
) -> list[Decision | DecidedOrder]:
    """Each order's new decision. An order that was decided before is returned as it is stored.

    Raises `Outdated`, and stores nothing, if the orders were scored under an older view.
    """
    if not scored:
        return []
    state = installation.state
    capacity.prepare(installation, ((each.order.ordered_at, each.probability) for each in scored))
    results: list[Decision | DecidedOrder] = []
    new, raised, outcomes = [], [], {}
    with installation.database.write() as connection:
        installation.require_current(connection)
        now = times.now()
        known, undecided = orders.known(connection, [each.order.order_id for each in scored])
        budget = capacity.budget(installation, connection)
        for each in scored:
            order, order_id = each.order, each.order.order_id
            if order_id in known:
                results.append(known[order_id])
                continue
            if order_id in undecided:
                outcomes[order_id] = merge(
                    Outcome(), undecided[order_id], ordered_at=order.ordered_at
                )
            at = simulated_time(order) if simulated_time else now
            in_control = state.policy.in_control_group(order_id, state.salt)
            decision = _decision(each, state, at, in_control=in_control, budget=budget)
            if budget and (decision.alert or decision.held_back):
                excess = decision.late_probability - decision.threshold
                budget.record(order.ordered_at, excess, alert=decision.alert)
            if decision.alert:
                outcome = outcomes.get(order_id, Outcome())
                raised.append(raising.new_alert(each, outcome, state.policy, at))
            known[order_id] = decided = DecidedOrder(order, decision)
            new.append(decided)
            results.append(decision)
        orders.add(connection, new, outcomes)
        raising.add(connection, state, raised, now)
    metrics.DECISIONS.inc(len(new))
    metrics.ALERTS.inc(len(raised))
    return results


def _decision(
    scored: ScoredOrder,
    state: SharedState,
    now: Instant,
    *,
    in_control: bool = False,
    budget: CallBudget | None = None,
) -> Decision:
    order, probability = scored.order, scored.probability
    verdict = decide(
        probability, state.policy, at=order.ordered_at, in_control=in_control, budget=budget
    )
    return Decision(
        order_id=order.order_id,
        decided_at=now,
        late_probability=probability,
        threshold=verdict.threshold,
        alert=verdict.alert,
        held_back=verdict.held_back,
        policy_version=state.policy_version,
        model_version=scored.model_version,
        warnings=scored.warnings,
    )
