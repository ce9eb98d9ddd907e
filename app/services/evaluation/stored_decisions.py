"""The decisions that were really made, as batches to judge."""

from collections.abc import Mapping, Sequence

import polars as pl

from app.domain.notes import Note
from app.domain.period import Period
from app.domain.policy import Policy
from app.ml.data.schema import CORE
from app.services.evaluation.judging import IS_COUNTED, Batch
from app.services.shared import decided, stored
from app.services.shared.installation import Installation
from app.store import periods


def in_period(installation: Installation, period: Period, columns: Sequence[str] = ()) -> Batch:
    """The period's live orders, each with its label, its calls and the policy of its time."""
    frame = decided.with_final_decisions(installation, period, columns, live_only=True)
    history = stored.as_history(installation, frame.select(*CORE, "_known_through"))
    with installation.database.read() as connection:
        calls = periods.calls(connection, period)
    frame = (
        frame.with_columns(y_true=history.labels(), withdrawn=history.withdrawn())
        .join(calls, on="order_id", how="left", maintain_order="left")
        .with_columns(pl.col("attempts").fill_null(0))
    )
    was_called = (
        pl.col("alert") if calls_are_assumed(installation, frame) else pl.col("attempts") > 0
    )
    frame = frame.with_columns(cancelled_after_call=pl.col("withdrawn") & was_called)
    policies = _policies(installation, frame)
    latest = max(frame.filter(IS_COUNTED)["policy_version"].unique(), default=max(policies))
    policies, notes = _in_one_currency(policies, policies[latest])
    return Batch(_judged(frame, policies), notes, int(frame["withdrawn"].sum()), policies)


def with_labels(installation: Installation, labels: pl.DataFrame) -> pl.DataFrame:
    """The stored decisions of those orders in `labels` that have one, with their `y_true`."""
    order_ids = labels["order_id"].to_list()
    frame = decided.with_final_decisions(installation, order_ids, live_only=True)
    frame = frame.join(labels, on="order_id", maintain_order="left")
    return _judged(frame, _policies(installation, frame))


def calls_are_assumed(installation: Installation, orders: pl.DataFrame) -> bool:
    """Whether the business acts on its alerts elsewhere, and records no calls here."""
    is_sent_on = any("alert.created" in hook.events for hook in installation.state.webhooks)
    return is_sent_on and orders["alert"].any() and not orders["result"].count()


def _policies(installation: Installation, frame: pl.DataFrame) -> dict[int, Policy]:
    used = {*frame["policy_version"].unique(), *frame["checkout_policy_version"].unique()}
    return {v: installation.policy_of(v) for v in used or [installation.state.policy_version]}


def _in_one_currency(
    policies: Mapping[int, Policy], latest: Policy
) -> tuple[dict[int, Policy], list[Note]]:
    """Amounts in different currencies cannot be added, so such orders take the latest prices."""
    others = ", ".join(sorted({each.currency for each in policies.values()} - {latest.currency}))
    repriced = {
        version: policy.model_copy(update=dict(latest.costs))
        for version, policy in policies.items()
        if policy.currency != latest.currency
    }
    notes = [Note.of("other_currency", value=others, currency=latest.currency)] if others else []
    return {**policies, **repriced}, notes


def _judged(frame: pl.DataFrame, policies: Mapping[int, Policy]) -> pl.DataFrame:
    notices = {version: policy.notice for version, policy in policies.items()}
    notice = pl.col("policy_version").replace_strict(notices, return_dtype=pl.Int64)
    is_watched = pl.col("watch").is_not_null()
    # An order with no timely decision counts on the day when one would have been due.
    due = pl.max_horizontal(pl.col("promised_at") - notice, "ordered_at")
    timely = pl.when(~pl.col("short_notice")).then("final_at")
    frame = decided.judged(frame).with_columns(
        decision_at=pl.when(is_watched).then(pl.coalesce(timely, due)).otherwise("ordered_at")
    )
    if not frame["watch"].count():
        return frame
    # The rule knows what the service knew: it gives a decision to each order that looks open.
    return frame.with_columns(y_open=pl.col("can_alert") | pl.col("y_true").fill_null(False))
