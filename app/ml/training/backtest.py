"""Each month scored by a model that was fitted on what was known when the month began."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl

from app.domain.costs import Costs
from app.domain.policy import Policy
from app.domain.progress import Progress, silent
from app.domain.times import Instant, day_start, local_day
from app.errors import BadInput
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.fitting import fit
from app.ml.training.logistic_baseline import logistic_baseline
from app.ml.training.notices import Feed, looks_at


class ScoredMonth(NamedTuple):
    scorer: TrainedScorer
    orders: pl.DataFrame
    """The history's rows, with `month`, `y_score`, `y_textbook` and `y_true`.

    That label is null while the promise has not passed, and if the order was withdrawn.
    """
    looks: pl.DataFrame


def walk_forward(
    feed: Feed,
    costs: Costs,
    start: Instant,
    until: Instant | None = None,
    policies: Sequence[Policy] = (),
    progress: Progress = silent,
) -> list[ScoredMonth]:
    """The orders placed from `start` and before `until`, and the looks that the policies need."""
    history = feed.history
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
        orders = orders.with_columns(
            month=pl.lit(month),
            y_score=scorer.score_frame(orders, history.frame, _watermarks(feed, orders)),
            y_textbook=logistic_baseline(known, orders),
        )
        report("Watching the orders", 1)
        scored.append(ScoredMonth(scorer, orders, looks_at(scorer, orders, feed, policies)))
    return scored


def _watermarks(feed: Feed, orders: pl.DataFrame) -> Any:
    """The watermark at each order's checkout."""
    if not feed.every or (end := feed.history.watermark) is None:
        return feed.history.watermark
    known = feed.watermark(pl.col("ordered_at")).clip(upper_bound=end)
    return orders.select(known).to_series().to_numpy()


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
