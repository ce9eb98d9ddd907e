"""Deciding a group of scored orders, and storing them with their alerts in one transaction."""

from collections.abc import Callable, Sequence

from app.domain import times
from app.domain.decisions import Decision, decide
from app.domain.orders import Order
from app.domain.outcomes import Outcome, merge
from app.domain.times import Instant
from app.services.checkout.capacity import Capacity
from app.services.checkout.decider import Decider, as_decision
from app.services.checkout.scoring import ScoredOrder
from app.services.shared import metrics
from app.services.shared.installation import Installation
from app.store import orders
from app.store.orders import DecidedOrder


def dry_run(installation: Installation, scored: Sequence[ScoredOrder]) -> list[Decision]:
    """As checkout would decide, but without the daily cap and the control group."""
    state, now = installation.state, times.now()
    verdicts = (decide(each.order, each.probability, state.policy, now) for each in scored)
    return [
        as_decision(each, verdict, state.policy_version, now)
        for each, verdict in zip(scored, verdicts, strict=True)
    ]


def store(
    installation: Installation,
    scored: Sequence[ScoredOrder],
    *,
    simulated_time: Callable[[Order], Instant] | None = None,
) -> list[Decision | DecidedOrder]:
    """Each order's new decision. An order that was decided before is returned as it is stored.

    Raises `Outdated`, and stores nothing, if the orders were scored under an older view.
    """
    if not scored:
        return []
    policy, salt = installation.policy, installation.state.salt
    Capacity.of(installation.database).prepare(
        installation, (each.order.ordered_at for each in scored)
    )
    results: list[Decision | DecidedOrder] = []
    new, outcomes = [], {}
    with installation.database.write() as connection:
        installation.require_current(connection)
        now = times.now()
        known, undecided = orders.known(connection, [each.order.order_id for each in scored])
        decider = Decider(installation, connection)
        for each in scored:
            order, order_id, outcome = each.order, each.order.order_id, None
            if order_id in known:
                results.append(known[order_id])
                continue
            if order_id in undecided:
                outcome = merge(Outcome(), undecided[order_id], ordered_at=order.ordered_at)
                outcomes[order_id] = outcome
            decision, watch = decider.decide(
                each,
                simulated_time(order) if simulated_time else now,
                in_control=policy.in_control_group(order_id, salt),
                outcome=outcome,
            )
            known[order_id] = decided = DecidedOrder(order, decision, watch)
            new.append(decided)
            results.append(decision)
        orders.add(connection, new, outcomes)
        decider.store(now)
    metrics.DECISIONS.inc(len(new))
    metrics.ALERTS.inc(len(decider.raised))
    return results
