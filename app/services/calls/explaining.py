"""What to tell the customer about an order, and why it is at risk."""

from typing import Any

import polars as pl

from app.domain import script, times
from app.domain.alerts import Alert
from app.domain.labels import Labels
from app.domain.outcomes import Outcome
from app.domain.reasons import Reason
from app.domain.script import Line, Situation
from app.errors import LatecallError
from app.services.checkout.retries import intake_of
from app.services.shared.installation import Installation
from app.services.watching import outlook
from app.services.watching.progress import OrderProgress
from app.store import alerts, orders

_MOST_REASONS = 3


def to_say(
    installation: Installation, row: Any, progress: OrderProgress, labels: Labels, *, alerted: bool
) -> list[Line]:
    policy, now, found = installation.policy, times.now(), progress.outlook
    threshold = progress.final_decision.threshold if progress.final_decision else row.threshold
    last = progress.events[-1] if progress.events else None
    situation = Situation(
        order_id=row.order_id,
        promise=row.moved_promise or row.promised_at,
        is_postponed=_is_postponed(row),
        is_at_risk=not row.moved_by_customer_at
        and (alerted or bool(found and found.late_probability >= threshold)),
        outcome=Outcome.of(row),
        last_event=(labels.event(last.event), last.at) if last else None,
        outlook=None if row.moved_by_customer_at else found,
    )
    return script.lines(situation, policy.timezone, now)


def reasons(installation: Installation, row: Any, alert: Alert, labels: Labels) -> list[Reason]:
    with installation.database.read() as connection:
        features = alerts.features(connection, alert.order_id)
    found = _of_the_model(installation, row, features, labels)
    if features:
        return found
    # What has happened since checkout may be why it alerted, and the model's reasons lack that.
    if _is_postponed(row):
        first = [Reason(code="postponed", values={})]
    elif not alert.by_hand and alert.late_probability > row.late_probability:
        first = [Reason(code="still_open", values={"time": times.to_text(alert.created_at)})]
    else:
        return found
    return [*first, *(each for each in found if each.code != "usual_risk")][:_MOST_REASONS]


def _of_the_model(
    installation: Installation, row: Any, features: bytes, labels: Labels
) -> list[Reason]:
    """By the model that scored the order, from the features that it had then."""
    try:
        model = installation.models.load(row.model_version)
        intake = intake_of(installation.models, row.model_version)
    except LatecallError:
        # Without the model's folder there are no reasons, but the call can still be made.
        return []
    order = orders.order_of(row)
    inputs = intake.row(order, installation.zone_of(row.policy_version))
    if not features:
        # The alert was raised after checkout, so it is explained by the conditions of the moment.
        now = outlook.conditions_at(installation, model, pl.Series([times.now()]))
        features = model.scorer.score({n: [value] for n, value in inputs.items()}, now)[1].tobytes()
    as_sent = {
        inputs[name]: sent
        for name, sent in order.fields.items()
        if name in inputs and isinstance(sent, str)
    }
    return [
        each.for_agents(labels.field, as_sent) for each in model.scorer.reasons(features, inputs)
    ]


def _is_postponed(row: Any) -> bool:
    is_later = row.promised_at and (row.moved_promise or 0) > row.promised_at
    return bool(is_later and not row.moved_by_customer_at)
