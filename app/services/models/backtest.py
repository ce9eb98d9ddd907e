"""What the product would have saved on a history, month by month."""

from collections.abc import Sequence

import polars as pl

from app.domain.evaluation import Evaluation
from app.domain.period import Period
from app.domain.progress import Progress, silent
from app.ml.training.backtest import walk_forward
from app.services.evaluation.judging import Batch, judge
from app.services.evaluation.schemas import EvaluationOptions
from app.services.models import train
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation


class Month(Evaluation):
    month: str
    logistic: Evaluation


class Backtest(Evaluation):
    months: list[Month]
    logistic: Evaluation


def backtest(
    installation: Installation,
    upload: Upload,
    start: str,
    until: str | None,
    *,
    drop: Sequence[str] = (),
    progress: Progress = silent,
) -> tuple[Backtest, pl.DataFrame]:
    """The figures, and each order's `order_id` and `late_probability`."""
    history = train.read(installation, upload, drop=drop)
    zone = history.timezone
    period = Period.until(start, until, zone)
    scored = walk_forward(history, installation.policy.costs, period.start, period.end, progress)
    withdrawn = history.frame.filter(history.withdrawn())["order_id"].implode()

    def judged(orders: pl.DataFrame, scores: str) -> Evaluation:
        frame = orders.select("ordered_at", "y_true", y_score=scores)
        cancelled = int(orders["order_id"].is_in(withdrawn).sum())
        return judge(
            installation.policy, Batch(frame, cancelled=cancelled), EvaluationOptions(), zone=zone
        )

    months = [
        Month(**dict(judged(m, "y_score")), month=m["month"][0], logistic=judged(m, "y_textbook"))
        for m in scored.partition_by("month", maintain_order=True)
    ]
    pooled = dict(judged(scored, "y_score")) | {"warnings": history.notes}
    figures = Backtest(**pooled, months=months, logistic=judged(scored, "y_textbook"))
    return figures, scored.select("order_id", late_probability="y_score")
