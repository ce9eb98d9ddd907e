from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from app.demo.simulation import TIMEZONE, as_history, simulate
from app.domain.costs import Costs
from app.domain.times import DAY, HOUR, day_start
from app.errors import BadInput
from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.reading.histories import read_history
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.backtest import walk_forward
from app.ml.training.fitting import fit
from app.ml.training.notices import Feed

COSTS = Costs()
APRIL, MAY = (day_start(date(2026, month, 1), TIMEZONE) for month in (4, 5))
PLACED, DELIVERED = pl.col("ordered_at"), pl.col("delivered_at")


def scored_from(history, *arguments):
    return pl.concat(month.orders for month in walk_forward(Feed(history), *arguments))


@pytest.fixture(scope="module")
def history():
    return as_history(simulate(date(2026, 3, 5), 65, orders_a_day=150))


@pytest.fixture(scope="module")
def predictions(history):
    return scored_from(history, COSTS, APRIL)


def test_every_order_is_scored_once_in_its_local_month(history, predictions):
    orders = history.frame.with_columns(y_true=history.labels()).filter(PLACED >= APRIL)
    month = pl.when(PLACED < MAY).then(pl.lit("2026-04")).otherwise(pl.lit("2026-05"))
    expected = orders.select("order_id", "y_true", month=month)
    assert_frame_equal(predictions.select(expected.columns), expected)


def test_a_month_is_scored_by_the_model_trained_when_it_began(history, predictions):
    scorer = TrainedScorer(fit(history.known_at(MAY), COSTS).pipeline)
    scores = scorer.score_frame(
        history.frame.filter(PLACED >= MAY), history.frame, history.watermark
    )
    assert predictions.filter(month="2026-05")["y_score"].to_list() == scores.tolist()


@pytest.mark.parametrize("moment", [APRIL + 9 * DAY + 12 * HOUR + 1, MAY + 11 * HOUR])
@pytest.mark.parametrize("future", ["removed", "changed"])
def test_nothing_after_a_moment_changes_a_prediction_before_it(
    history, predictions, moment, future
):
    other = history.known_at(moment)
    if future == "changed":
        frame = history.frame.with_columns(
            pl.when(moment < DELIVERED).then(DELIVERED + 5 * HOUR).otherwise(DELIVERED),
            hub=pl.when(moment > PLACED).then("hub").otherwise(pl.lit("another")),
            distance_km=pl.when(moment > PLACED).then("distance_km").otherwise(99.0),
        )
        other = replace(history, frame=frame)
    before, after = (
        each.filter(moment > PLACED).select("order_id", "y_score", "y_textbook")
        for each in (predictions, scored_from(other, COSTS, APRIL))
    )
    assert_frame_equal(before, after, check_exact=True)


def test_until_is_exclusive(history):
    until = history.frame.filter(PLACED >= APRIL)["ordered_at"][10]
    assert scored_from(history, COSTS, APRIL, until).height == 10


def test_a_period_with_nothing_before_it_or_in_it_is_refused(history):
    with pytest.raises(BadInput, match=r"Before 2026-03: .* later --from"):
        scored_from(history, COSTS, APRIL - 90 * DAY)
    with pytest.raises(BadInput, match="No order was placed"):
        scored_from(history, COSTS, MAY + 90 * DAY)


def test_a_bad_month_of_the_public_marketplace_costs_less_than_with_the_textbook(shared_data):
    options = FileOptions("America/Sao_Paulo")
    history = read_history(read_table(shared_data / "olist.parquet", options), options)
    start, until = (day_start(date(2017, month, 1), options.timezone) for month in (11, 12))
    scored = scored_from(history, COSTS, start, until)

    def saved(column):
        alerted = scored.filter(pl.col(column) >= COSTS.cost_optimal_threshold)
        return COSTS.expected_saving(alerted["y_true"].to_numpy().astype(float)).sum()

    assert saved("y_score") > 2 * max(saved("y_textbook"), 0)
