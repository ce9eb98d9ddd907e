from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from app.demo.simulation import as_history, simulate
from app.domain.costs import Confusion, Costs
from app.ml.scoring.scorer import TrainedScorer
from app.ml.steps import as_pipeline
from app.ml.training.comparison import compare
from app.ml.training.examples import examples_of
from app.ml.training.learning import learn
from app.ml.training.rescue import untouched_labels

COSTS = Costs()
THRESHOLD = COSTS.cost_optimal_threshold
FIRST_DAY, ROUND_DAYS = date(2026, 3, 1), 14
UNDECIDED = {"_probability": pl.lit(None, pl.Float64), "_alerted": False}


@cache
def fortnight(number, seed=0):
    return simulate(FIRST_DAY + timedelta(number * ROUND_DAYS), ROUND_DAYS, seed=seed)


def as_stored(orders):
    """With each order's decision, as the database gives them."""
    history = as_history(orders)
    frame = history.frame.with_columns(
        _known_through=pl.lit(history.watermark), _later_probability=None, _alerted_later=False
    )
    return replace(history, frame=frame, from_database=True)


def trained_on(history):
    """Only checkout's fullest candidate, which takes a fraction of a whole training run."""
    fullest = next(iter(learn(examples_of(history)).values()))
    return TrainedScorer(as_pipeline(fullest.features, fullest.classifier, None))


def scores_of(scorer, orders):
    history = as_history(orders)
    return scorer.score_frame(history.frame, history.frame, history.watermark)


def acted_on(orders, scores, *, rescues=True, control_share=0.0):
    """The orders as they are stored after alerts were raised on them."""
    risky = scores >= THRESHOLD
    control = risky & (np.random.default_rng(0).random(len(scores)) < control_share)
    stored = orders.with_columns(_probability=scores, _alerted=risky & ~control)
    rescued = pl.when(pl.col("_alerted") & rescues).then("rescued_at").otherwise("delivered_at")
    return stored.with_columns(delivered_at=rescued)


def true_cost(orders, scores):
    late = as_history(orders).is_late().to_numpy()
    cells = Confusion.of(y_true=late, y_pred=scores >= THRESHOLD)
    return COSTS.cost(tp=cells.tp, fp=cells.fp, fn=cells.fn)


def cost_of_retraining(*, rescues, told=True, seed=0):
    """Five models in turn, each trained on everything stored and then used for a fortnight."""
    stored, costs = fortnight(0, seed).with_columns(**UNDECIDED), []
    for number in range(1, 7):
        history = as_stored(stored) if told else as_history(stored)
        scorer, orders = trained_on(history), fortnight(number, seed)
        scores = scores_of(scorer, orders)
        # Rescues change the conditions that later orders see, and so the alerts on those.
        scores = scores_of(scorer, acted_on(orders, scores, rescues=rescues))
        stored = pl.concat([stored, acted_on(orders, scores, rescues=rescues)])
        costs.append(true_cost(orders, scores))
    return sum(costs[1:])


@pytest.fixture(scope="module")
def traffic():
    scorer = trained_on(as_history(pl.concat([fortnight(0), fortnight(1)])))
    orders = pl.concat([fortnight(2), fortnight(3)])
    return orders, scores_of(scorer, orders)


def compared(history, scores_a, scores_b):
    return compare(history, scores_a=scores_a, scores_b=scores_b, costs=COSTS, threshold=THRESHOLD)


def test_retraining_on_rescued_orders_costs_at_most_two_percent_more():
    untouched = cost_of_retraining(rescues=False, told=False)
    assert cost_of_retraining(rescues=True) <= 1.02 * untouched
    assert cost_of_retraining(rescues=True, told=False) > 1.02 * untouched


@pytest.mark.parametrize("rescues", [True, False])
def test_the_range_holds_the_true_number_of_late_orders(traffic, rescues):
    orders, scores = traffic
    truth = as_history(orders).labels().sum()
    estimate, low, high = map(
        np.nansum, untouched_labels(as_stored(acted_on(orders, scores, rescues=rescues)))
    )
    assert low <= truth <= high
    assert estimate == pytest.approx(truth, rel=0.15)


def test_orders_that_the_watcher_alerted_on_are_corrected_in_the_same_way(traffic):
    at_checkout = as_stored(acted_on(*traffic))
    moved = at_checkout.frame.with_columns(
        _later_probability="_probability", _alerted_later="_alerted", **UNDECIDED
    )
    later = untouched_labels(replace(at_checkout, frame=moved))
    assert np.array_equal(later, untouched_labels(at_checkout), equal_nan=True)
    assert np.nansum(later.estimate) > 1.2 * at_checkout.labels().sum()


def test_a_control_group_narrows_the_range(traffic):
    def width(share):
        labels = untouched_labels(as_stored(acted_on(*traffic, control_share=share)))
        return np.nansum(labels.high - labels.low)

    assert width(0.2) < 0.7 * width(0)


def test_only_alerted_orders_that_came_on_time_are_in_doubt(traffic):
    history = as_stored(acted_on(*traffic))
    labels = history.labels().cast(pl.Float64).to_numpy()
    doubted = history.frame["_alerted"].to_numpy() & (labels == 0)
    estimate = untouched_labels(history).estimate
    assert np.array_equal(estimate[~doubted], labels[~doubted], equal_nan=True)
    assert (estimate[doubted] > 0).all()


def test_a_model_that_trusts_rescued_orders_does_not_look_cheaper(traffic):
    orders, scores = traffic
    history, trusting = as_stored(acted_on(orders, scores)), scores * 0.45
    as_they_look = replace(history, from_database=False)
    assert true_cost(orders, trusting) > true_cost(orders, scores)
    assert compared(as_they_look, scores, trusting).cheaper == "b"
    assert compared(history, scores, trusting).cheaper != "b"


def test_a_clearly_better_model_is_cheaper_on_either_side(traffic):
    orders, scores = traffic
    history, guesses = as_history(orders), np.random.default_rng(0).permutation(scores)
    result = compared(history, guesses, scores)
    assert result.cheaper == "b"
    assert result.interval[0] < result.difference < result.interval[1] < 0
    assert result.difference == pytest.approx(result.cost_b - result.cost_a)
    assert result.cost_b == pytest.approx(true_cost(orders, scores), rel=0.01)
    assert compared(history, scores, guesses).cheaper == "a"


def test_equally_good_models_are_rarely_told_apart(traffic):
    orders, scores = traffic
    history, random = as_history(orders), np.random.default_rng(0)
    verdicts = [
        compared(history, *scores * random.lognormal(0, 0.3, (2, len(scores)))).cheaper
        for _ in range(100)
    ]
    assert verdicts.count(None) >= 90
    assert compared(history, scores, scores).cheaper is None


def test_one_lucky_day_is_not_evidence(traffic):
    orders, scores = traffic
    history, lucky = as_history(orders), scores.copy()
    lucky[:380] = history.is_late()[:380].to_numpy()
    result = compared(history, scores, lucky)
    assert result.difference < 0
    assert result.cheaper is None
