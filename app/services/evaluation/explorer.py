"""An evaluation with a row for every threshold that a person can choose."""

from dataclasses import dataclass, replace

from app.domain.evaluation import Evaluation, Row
from app.domain.period import Period
from app.errors import BadInput
from app.services.evaluation import report
from app.services.evaluation.judging import ALERTS_CHANGE_OUTCOMES, Batch, judge
from app.services.evaluation.readers import read_file
from app.services.evaluation.report import ReportQuery
from app.services.evaluation.schemas import EvaluationOptions
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation

STEPS = 1000
NEEDS_SCORES = "The file has decisions but no probabilities. Add a y_score column to explore it."

_GRID = [step / STEPS for step in range(STEPS + 1)]


@dataclass(frozen=True)
class Study:
    evaluation: Evaluation
    curve: list[Row]
    """By rising threshold. It is empty where the batch has no scores."""

    @property
    def at_capacity(self) -> Row | None:
        """The lowest threshold whose calls can all be made."""
        if (most := self.evaluation.max_alerts) is None:
            return None
        return next((row for row in self.curve if row.alerts <= most), None)

    def at(self, threshold: float) -> Row | None:
        return next((row for row in self.curve if row.threshold == threshold), None)


def explore_period(installation: Installation, period: Period, options: EvaluationOptions) -> Study:
    """What each threshold would have done to the period's orders, at one set of prices."""
    batch = report.decisions(installation, period)
    batch.warnings.append(ALERTS_CHANGE_OUTCOMES)
    return _explore(installation, batch, options, zone=None)


def explore_file(installation: Installation, upload: Upload, options: EvaluationOptions) -> Study:
    batch = read_file(installation, upload)
    if "y_score" not in batch.frame.columns:
        raise BadInput(NEEDS_SCORES)
    return _explore(installation, batch, options, upload.options.timezone)


def study_file(installation: Installation, upload: Upload, options: EvaluationOptions) -> Study:
    """The file's usual evaluation, with its curve."""
    batch, zone = read_file(installation, upload), upload.options.timezone
    fine = judge(
        installation.policy, batch, options.model_copy(update={"thresholds": _GRID}), zone=zone
    )
    return Study(judge(installation.policy, batch, options, zone=zone), _split(fine).curve)


def study_period(installation: Installation, start: str, end: str) -> Study:
    """The report on the decisions really made, with its curve."""
    return _split(report.report(installation, ReportQuery(start=start, end=end, thresholds=_GRID)))


def _explore(
    installation: Installation, batch: Batch, options: EvaluationOptions, zone: str | None
) -> Study:
    undecided = replace(batch, frame=batch.frame.select("^(y_true|y_score|ordered_at)$"), prices=())
    from_prices = options.costs(installation.policy.costs).cost_optimal_threshold
    thresholds = [*_GRID, installation.policy.effective_threshold, from_prices]
    fine = options.model_copy(update={"thresholds": thresholds})
    return _split(judge(installation.policy, undecided, fine, zone=zone))


def _split(fine: Evaluation) -> Study:
    """The many candidates become the curve, which also passes through the exact best cuts."""
    rows = {
        row.threshold or 0: row for row in (*fine.candidates, fine.optimum, fine.best_f1) if row
    }
    evaluation = fine.model_copy(update={"candidates": [], "recommended": None})
    return Study(evaluation, [rows[threshold] for threshold in sorted(rows)])
