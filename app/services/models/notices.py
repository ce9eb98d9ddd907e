"""What each of several notices would have saved."""

from collections.abc import Sequence

import polars as pl

from app.domain import lateness
from app.domain.durations import parse_duration
from app.domain.evaluation import Evaluation
from app.domain.policy import Policy
from app.domain.times import MINUTE
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.registry.manifest import NoticeRow
from app.ml.training.notices import Feed, decide_all
from app.services.evaluation.judging import Batch, judge
from app.services.evaluation.schemas import EvaluationOptions

_ROUND_NOTICES = "2m 5m 10m 15m 30m 1h 2h 4h 8h 12h 1d 2d 3d 5d 7d 10d 14d 21d 30d 60d"
_JUDGED = r"^(ordered_at|promised_at|y_(true|pred|score|open)|cost_(fp|fn|tp))$"


def read_notice(text: str | None) -> float | None:
    """In minutes, from `90m`, `12h` or `3d`."""
    if text is None:
        return None
    with BadInput.naming("notice"):
        return Policy().changed({"notice_minutes": parse_duration(text) / MINUTE}).notice_minutes


def can_be_watched(history: History) -> bool:
    """Only delivery times say which orders were still open at a given time."""
    return history.has_durations and history.has("ordered_at")


def policies_to_try(history: History, policy: Policy) -> list[Policy]:
    """The policy at its own notice, and at round ones that suit the history's usual promise."""
    if not can_be_watched(history):
        return []
    window = history.frame.select((pl.col("promised_at") - pl.col("ordered_at")).median()).item()
    notices = map(parse_duration, _ROUND_NOTICES.split())
    minutes = {notice / MINUTE for notice in notices if window / 30 <= notice <= 0.65 * window}
    minutes |= {policy.notice_minutes} if policy.notice_minutes else set()
    return [policy.changed({"notice_minutes": each}) for each in sorted(minutes)]


def curve(
    orders: pl.DataFrame,
    looks: pl.DataFrame,
    feed: Feed,
    policies: Sequence[Policy],
) -> list[NoticeRow]:
    rows = []
    for policy in policies:
        decided = decide_all(orders, looks, feed, policy)
        figures = judged(policy, decided)
        rule = figures.baselines.alert_all_open
        rows.append(
            NoticeRow(
                notice_minutes=policy.notice_minutes or 0,
                saving=figures.saving,
                rule_saving=rule and rule.saving,
            )
        )
    return rows


def judged(policy: Policy, orders: pl.DataFrame) -> Evaluation:
    """`orders` are rows of a history, with `y_true`, `y_score`, and any decisions."""
    cancelled = orders.select(lateness.withdrawn().sum()).item()
    decision_at = "decision_time" if "decision_time" in orders else "ordered_at"
    batch = Batch(orders.select(_JUDGED, decision_at=decision_at), cancelled=cancelled)
    figures = judge(policy, batch, EvaluationOptions())
    figures.threshold = policy.effective_threshold
    return figures


def where_we_lose(saving: float | None, textbook: float | None) -> list[str]:
    """Notes for a model that was no better than what a user could do without it."""
    notes = []
    if (saving or 0) <= 0:
        notes.append(
            "At checkout, the model did not beat the no-model baseline. At these costs its alerts "
            "would not have paid: add columns that say more, or decide later with a notice."
        )
    if saving is not None and textbook is not None and textbook > saving + 0.01:
        notes.append(
            f"At checkout, the textbook logistic model saved {textbook:.1%}, and this model only "
            f"{saving:.1%}."
        )
    return notes
