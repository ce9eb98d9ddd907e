"""Training a model, from a history file or from everything stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from app.domain import times
from app.domain.evaluation import Evaluation
from app.domain.period import Period
from app.domain.policy import Policy
from app.domain.progress import Progress, silent
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.reading.histories import read_history
from app.ml.reading.stored_history import history_from_stored
from app.ml.registry.drift import Usual
from app.ml.registry.manifest import Manifest, NoticeRow, RecentScores, Validation
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.fitting import Fitted, fit
from app.ml.training.notices import Feed, looks_at
from app.services.evaluation.judging import Batch, judge
from app.services.evaluation.schemas import EvaluationOptions
from app.services.models import notices, versions
from app.services.outcomes import history_import
from app.services.shared import decided
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation
from app.store import events as stored_events

TOO_GOOD = (
    "This result is too good to be true: the model tells late orders at checkout almost without "
    "error. Check the columns for one that is filled in after checkout, and leave it out before "
    "you rely on this model."
)

_RECENT_SCORES = 3000
_MOST_TO_WATCH = 60_000
_TOO_GOOD_AUC, _TOO_GOOD_SAVING = 0.99, 0.95


@dataclass(frozen=True)
class Trained:
    manifest: Manifest
    cancelled: int
    candidates: dict[str, float]
    events: list[str]
    """The names that the model learns from."""
    warnings: list[str]


def read(
    installation: Installation,
    upload: Upload | None,
    *,
    events: Upload | None = None,
    timezone: str | None = None,
    categories: Sequence[str] = (),
    drop: Sequence[str] = (),
    like: Mapping[str, Any] | None = None,
    until: str | None = None,
) -> History:
    """With `until`, only what was known by then."""
    zone = (upload.options.timezone if upload else timezone) or installation.policy.timezone
    with BadInput.naming("timezone"):
        period = Period.until(None, until, times.known_zone(zone))
    if upload is None:
        history = _read_stored(installation, period, zone, drop, like, categories)
    else:
        table = upload.table(zone)
        history = read_history(table, table.options, drop=drop, like=like)
    history = history_import.with_events(history, events)
    if until and not history.has("ordered_at"):
        raise BadInput.at("until", "needs a history with ordered_at")
    return history.known_at(period.end) if until else history


def train(
    installation: Installation,
    history: History,
    *,
    source: str,
    notice_minutes: float | None = None,
    progress: Progress = silent,
) -> Trained:
    """Saves the model. It serves nothing until it is activated."""
    policy, frame = installation.policy, history.frame
    fitted = fit(history, policy.costs, progress)
    validation = _validation(fitted.held_out, policy)
    progress("Trying several notices", 1)
    validation.notices = _notice_curve(policy, history, fitted, notice_minutes)
    fields = [field.profiled(frame[field.name]) for field in history.fields]
    is_late, cancelled = history.is_late(), int(history.withdrawn().sum())
    first, last, window = frame.select(
        first=pl.min("ordered_at"),
        last=pl.max("ordered_at"),
        window=(pl.col("promised_at") - pl.col("ordered_at")).median().cast(pl.Int64),
    ).row(0)
    manifest = Manifest(
        created_at=times.now(),
        source=source,
        recipe=fitted.recipe,
        timezone=history.timezone,
        date_promises=history.date_promises,
        notice_minutes=notice_minutes,
        needs_promise=window is not None,
        fields=fields,
        columns=history.columns,
        orders=is_late.count(),
        late=int(is_late.sum()),
        pending=is_late.null_count() - cancelled,
        first_order_at=first,
        last_order_at=last,
        watermark=history.watermark,
        usual_window=window,
        usual={field.name: Usual.of(field, frame) for field in fields},
        validation=validation,
        recent_scores=_recent_scores(fitted.held_out),
    )
    manifest = installation.models.save(
        manifest, fitted.pipeline, frame, history_import.to_keep(history)
    )
    warnings = [*history.notes, *_verdict(validation)]
    return Trained(
        manifest,
        cancelled,
        fitted.candidates,
        list(TrainedScorer(fitted.pipeline).event_names),
        warnings,
    )


def _read_stored(
    installation: Installation,
    period: Period,
    zone: str,
    drop: Sequence[str],
    like: Any,
    categories: Sequence[str],
) -> History:
    frame = decided.for_learning(installation, period)
    if frame.is_empty():
        raise BadInput("No orders are stored yet. Give a history file: latecall train FILE")
    active = versions.active_manifest(installation)
    history = history_from_stored(
        frame.drop("fields"),
        frame["fields"],
        zone,
        watermark=installation.state.conditions_watermark,
        date_promises=bool(active and active.date_promises),
        known=active.fields if active else (),
        drop=drop,
        like=like,
        categories=categories,
    )
    # Stored orders have no headers, and the screens should go on showing those of the first file.
    headers = {column.name: column.header for column in active.columns} if active else {}
    columns = [c.model_copy(update={"header": headers.get(c.name, "")}) for c in history.columns]
    with installation.database.read() as connection:
        return replace(history, columns=columns, events=stored_events.during(connection, period))


def _validation(held_out: pl.DataFrame, policy: Policy) -> Validation:
    def judged(scores: str) -> Evaluation:
        """With no limit on calls, so that the figures of all models can be compared."""
        unlimited = Policy(**dict(policy.costs), threshold=policy.threshold)
        orders = held_out.select("y_true", "^cost_(fp|fn|tp)$", y_score=scores)
        return judge(unlimited, Batch(orders), EvaluationOptions(thresholds=[]))

    model, textbook = judged("y_score"), judged("y_textbook")
    return Validation(
        since=held_out["ordered_at"][0],
        orders=model.orders,
        late=model.late,
        currency=policy.currency,
        roc_auc=model.roc_auc,
        textbook_roc_auc=textbook.roc_auc,
        rows={"model": model, "textbook": textbook} | {n: row for n, row in model.baselines if row},
    )


def _notice_curve(
    usual: Policy, history: History, fitted: Fitted, notice_minutes: float | None
) -> list[NoticeRow]:
    """On the held-out orders, with no limit on calls, as the other held-out figures are."""
    policy = Policy(
        **dict(usual.costs),
        threshold=usual.threshold,
        timezone=history.timezone,
        notice_minutes=notice_minutes or usual.notice_minutes,
    )
    if not (tried := notices.policies_to_try(history, policy)):
        return []
    labelled = history.frame.with_columns(y_true=history.labels()).drop_nulls("y_true")
    held_out = labelled.tail(fitted.held_out.height).with_columns(fitted.held_out["y_score"])
    sample, feed = held_out.gather_every(held_out.height // _MOST_TO_WATCH + 1), Feed(history)
    looks = looks_at(fitted.trial, sample, feed, tried)
    return notices.curve(sample, looks, feed, tried)


def _verdict(validation: Validation) -> list[str]:
    saving = validation.rows["model"].saving
    if (validation.roc_auc or 0) >= _TOO_GOOD_AUC or (saving or 0) >= _TOO_GOOD_SAVING:
        return [TOO_GOOD]
    return notices.where_we_lose(saving, validation.rows["textbook"].saving)


def _recent_scores(held_out: pl.DataFrame) -> RecentScores | None:
    if held_out["ordered_at"].has_nulls():
        return None
    week = held_out.filter(pl.col("ordered_at") > pl.max("ordered_at") - 14 * times.DAY)
    days = max((week["ordered_at"][-1] - week["ordered_at"][0]) / times.DAY, 1)
    sample = week.gather_every(week.height // _RECENT_SCORES + 1)
    return RecentScores(
        ordered_at=sample["ordered_at"].to_list(),
        probability=sample["y_score"].round(4).to_list(),
        orders_a_day=week.height / days,
    )
