"""An evaluation with a row for every threshold that a person can choose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from app.domain.evaluation import Evaluation, Row, Rows
from app.domain.notes import Note
from app.domain.period import Period
from app.domain.policy import Policy
from app.errors import BadInput
from app.services.evaluation import limits, readers, report, stored_decisions
from app.services.evaluation.judging import IS_COUNTED, Batch, Judging, judge
from app.services.evaluation.report import ReportQuery
from app.services.evaluation.schemas import EvaluationOptions
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation

STEPS = 1000
NEEDS_SCORES = "The file has decisions but no probabilities. Add a y_score column to explore it."

# Pacing is worked out order by order, while a person waits for the page.
_MOST_PACED = 200_000
_GRID = [step / STEPS for step in range(STEPS + 1)]


@dataclass(frozen=True)
class WhatIf:
    changes: Mapping[str, Any]
    """To the policy: its prices, its daily cap or its calling hours."""
    threshold: float | None = None
    """By default the one that is in force."""
    days: float | None = None
    with_pacing: bool = False


@dataclass(frozen=True)
class Study:
    evaluation: Evaluation
    curve: list[Row]
    """By rising threshold. It is empty where the batch has no scores."""
    what_if: Policy | None = None
    """The settings that were tried. It is None where the figures are of real decisions."""
    in_force: Row | None = None
    """The threshold that is in force, under those settings."""
    as_decided: Row | None = None
    """Beside a what-if: the decisions that were really made, at the same prices."""
    paced: Row | None = None
    """The top row's threshold, if the live service had spent each day's calls."""

    @property
    def at_capacity(self) -> Row | None:
        """The lowest threshold whose calls can all be made. A cap on each day lets all fit."""
        most = self.evaluation.max_alerts
        if most is None or self.evaluation.daily_capacity is not None:
            return None
        return next((row for row in self.curve if row.alerts <= most), None)

    def at(self, threshold: float) -> Row | None:
        return next((row for row in self.curve if row.threshold == threshold), None)


def explore_period(installation: Installation, period: Period, question: WhatIf) -> Study:
    """What each threshold would have done to the period's orders, under one policy."""
    batch = stored_decisions.in_period(installation, period)
    batch = replace(batch, policies={}, notes=[Note.of("alerts_change_outcomes")])
    return _explore(installation.policy, batch, question, zone=None)


def explore_file(installation: Installation, upload: Upload, question: WhatIf) -> Study:
    batch = readers.read_file(installation, upload)
    if "y_score" not in batch.frame.columns:
        raise BadInput(NEEDS_SCORES)
    return _explore(installation.policy, batch, question, upload.options.timezone)


def study_file(installation: Installation, upload: Upload, options: EvaluationOptions) -> Study:
    """The file's usual evaluation, with its curve."""
    batch, zone = readers.read_file(installation, upload), upload.options.timezone
    fine = options.model_copy(update={"thresholds": _GRID})
    curve = _split(judge(installation.policy, batch, fine, zone=zone)).curve
    return Study(judge(installation.policy, batch, options, zone=zone), curve)


def study_period(installation: Installation, start: str, end: str) -> Study:
    """The report on the decisions really made, with its curve."""
    return _split(report.report(installation, ReportQuery(start=start, end=end, thresholds=_GRID)))


def _explore(in_force: Policy, batch: Batch, question: WhatIf, zone: str | None) -> Study:
    threshold = in_force.effective_threshold if question.threshold is None else question.threshold
    policy = in_force.changed(question.changes)
    thresholds = [*_GRID, threshold, in_force.effective_threshold, policy.cost_optimal_threshold]
    options = EvaluationOptions(threshold=threshold, thresholds=thresholds, days=question.days)
    undecided = replace(batch, frame=batch.frame.drop("y_pred", "threshold", strict=False))
    judging = Judging(policy, undecided, options, zone=zone)
    study = _split(judging.evaluation())
    counted = judging.orders.select(IS_COUNTED).to_series()
    rows = Rows(judging.labelled(judging.orders), judging.days, study.evaluation.cost_with_no_model)

    def row_of(alerts: pl.Series, threshold: float | None = None) -> Row:
        return rows.of(alerts.filter(counted).to_numpy(), threshold)

    as_decided = row_of(batch.frame["y_pred"]) if "y_pred" in batch.frame else None
    paced = None
    if question.with_pacing and study.evaluation.daily_capacity is not None:
        if study.evaluation.orders + study.evaluation.pending > _MOST_PACED:
            study.evaluation.note(Note.of("too_many_to_pace", count=_MOST_PACED))
        else:
            chosen = judging.policy.changed({"threshold": min(threshold, 1)})
            paced = row_of(limits.paced(judging.orders, chosen), threshold)
    usual = study.at(in_force.effective_threshold)
    return replace(study, what_if=policy, in_force=usual, as_decided=as_decided, paced=paced)


def _split(fine: Evaluation) -> Study:
    """The many candidates become the curve, which also passes through the exact best cuts."""
    rows = {
        row.threshold or 0: row for row in (*fine.candidates, fine.optimum, fine.best_f1) if row
    }
    evaluation = fine.model_copy(update={"candidates": [], "recommended": None})
    return Study(evaluation, [rows[threshold] for threshold in sorted(rows)])
