"""One recipe on simulated histories that are small, shifting, mostly late or only labelled."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from app.demo.simulation import TIMEZONE, as_history, simulate
from app.domain.costs import Confusion, Costs
from app.domain.times import day_start
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.fitting import fit
from app.ml.training.logistic_baseline import logistic_baseline

COSTS = Costs()
APRIL = day_start(date(2026, 4, 1), TIMEZONE)
PLACED = pl.col("ordered_at")


def stretched(column, factor):
    return (PLACED + ((pl.col(column) - PLACED) * factor).cast(pl.Int64)).alias(column)


def from_april(factor):
    return pl.when(PLACED >= APRIL).then(factor).otherwise(1.0)


CHANGES = {
    "steady": [],
    "mostly late": [stretched("promised_at", 0.7)],
    "far later than promised": [stretched("promised_at", 0.25 + 1.5 * (pl.col("weight_kg") > 2))],
    "slower after training": [stretched("delivered_at", from_april(1.35))],
    "quicker after training": [stretched("delivered_at", from_april(0.8))],
    "shorter promises after training": [stretched("promised_at", from_april(0.8))],
}


def assert_not_clearly_worse(history):
    known = history.known_at(APRIL)
    later = history.frame.with_columns(late=history.is_late()).filter(PLACED >= APRIL)
    scorer = TrainedScorer(fit(known, COSTS).pipeline)

    def cost(scores):
        alerts = scores >= COSTS.cost_optimal_threshold
        cells = Confusion.of(y_true=later["late"].to_numpy(), y_pred=alerts)
        return COSTS.cost(tp=cells.tp, fp=cells.fp, fn=cells.fn)

    others = (logistic_baseline(known, later), np.zeros(later.height), np.ones(later.height))
    ours = scorer.score_frame(later, history.frame, history.watermark)
    assert cost(ours) <= 1.1 * min(map(cost, others))


@pytest.mark.parametrize("orders_a_day", [20, 100])
@pytest.mark.parametrize("change", CHANGES)
def test_the_model_is_not_clearly_worse_than_the_textbook_or_no_model(change, orders_a_day):
    orders = simulate(date(2026, 3, 1), 75, orders_a_day=orders_a_day)
    assert_not_clearly_worse(as_history(orders.with_columns(CHANGES[change])))


@pytest.mark.parametrize("orders_a_day", [10, 100])
def test_nor_is_it_on_a_history_of_labels(orders_a_day):
    history = as_history(simulate(date(2026, 3, 1), 75, orders_a_day=orders_a_day))
    frame = history.frame.with_columns(
        is_late=history.is_late(), delivered_at=pl.lit(None, pl.Int64)
    )
    assert_not_clearly_worse(replace(history, frame=frame, watermark=None, has_durations=False))
