"""Each month scored by a model that was fitted on what was known when the month began."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from app.domain.costs import Costs
from app.domain.progress import Progress, silent
from app.domain.times import Instant, day_start, local_day
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.fitting import fit
from app.ml.training.logistic_baseline import logistic_baseline


def walk_forward(
    history: History,
    costs: Costs,
    start: Instant,
    until: Instant | None = None,
    progress: Progress = silent,
) -> pl.DataFrame:
    """One row for each order placed from `start` and before `until`.

    The columns are `order_id`, `ordered_at`, `month`, `y_true` (null while the promise has not
    passed, or if the order was withdrawn), `y_score` and `y_textbook`.
    """
    if not history.has("ordered_at"):
        raise BadInput("A backtest goes forward in time, so the history needs ordered_at.")
    labelled = history.frame.with_columns(y_true=history.labels())
    months = list(_months(labelled, history.timezone, start, until))
    if not months:
        raise BadInput("No order was placed in that period; choose another --from or --until.")
    scored = []
    for done, (month, begins, orders) in enumerate(months):

        def report(stage: str, share: float, done: int = done, month: str = month) -> None:
            progress(f"{month}: {stage}", (done + share) / len(months))

        known = history.known_at(begins)
        try:
            scorer = TrainedScorer(fit(known, costs, report).pipeline)
        except BadInput as error:
            raise BadInput(f"Before {month}: {error.detail} Choose a later --from.") from None
        scored.append(
            orders.select(
                "order_id",
                "ordered_at",
                month=pl.lit(month),
                y_true="y_true",
                y_score=scorer.score_frame(orders, history.frame, history.watermark),
                y_textbook=logistic_baseline(known, orders),
            )
        )
    return pl.concat(scored)


def _months(
    frame: pl.DataFrame, zone: str, start: Instant, until: Instant | None
) -> Iterator[tuple[str, Instant, pl.DataFrame]]:
    """The months that have orders. The first begins at `start`."""
    placed = pl.col("ordered_at")
    left = frame.filter(placed >= start, True if until is None else placed < until)
    while left.height:
        first = local_day(left["ordered_at"][0], zone).replace(day=1)
        end = day_start((first + timedelta(days=31)).replace(day=1), zone)
        yield f"{first:%Y-%m}", max(start, day_start(first, zone)), left.filter(placed < end)
        left = left.filter(placed >= end)
