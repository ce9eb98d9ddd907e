from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from app.domain import intervals
from app.domain.costs import PRICES, Confusion, Costs
from app.domain.evaluation import evaluate
from app.domain.labelled import Labelled

# Few distinct scores, so that ties are common, and the ends of the range among them.
scores = st.sampled_from([0, 0.1, 0.2, 0.3, 0.5, 0.9, 1]) | st.floats(0, 1)
batches = st.lists(st.tuples(st.booleans(), scores), min_size=1, max_size=40)
prices = st.builds(
    Costs, cost_fp=st.integers(0, 9), cost_fn=st.integers(4, 60), cost_tp=st.integers(0, 3)
)


def labelled(batch, costs):
    y_true, y_score = zip(*batch, strict=True)
    return Labelled(costs=costs, y_true=np.array(y_true), y_score=np.array(y_score, dtype=float))


def same(ours, theirs):
    return ours is None if np.isnan(theirs) else ours == pytest.approx(theirs)


@pytest.mark.filterwarnings("ignore")
@given(batches, prices, scores)
def test_every_figure_agrees_with_scikit_learn(batch, costs, threshold):
    part = labelled(batch, costs)
    y_true, y_score, y_pred = part.y_true, part.y_score, part.y_score >= threshold
    result = evaluate(part, threshold=threshold)

    tn, fp, fn, tp = metrics.confusion_matrix(y_true, y_pred, labels=[False, True]).ravel()
    assert result.confusion == Confusion(tp=tp, fp=fp, fn=fn, tn=tn)
    assert result.cost == costs.cost_fp * fp + costs.cost_fn * fn + costs.cost_tp * tp
    assert same(result.precision, metrics.precision_score(y_true, y_pred, zero_division=np.nan))
    assert same(result.recall, metrics.recall_score(y_true, y_pred, zero_division=np.nan))
    assert same(result.f1, metrics.f1_score(y_true, y_pred, zero_division=np.nan))
    assert same(result.accuracy, metrics.accuracy_score(y_true, y_pred))
    assert same(result.brier, metrics.brier_score_loss(y_true, y_score, pos_label=True))
    assert same(result.roc_auc, metrics.roc_auc_score(y_true, y_score))
    precision = metrics.average_precision_score(y_true, y_score) if y_true.any() else np.nan
    assert same(result.average_precision, precision)
    decided = Labelled(costs=costs, y_true=y_true, y_pred=y_pred)
    assert evaluate(decided, threshold=None).confusion == result.confusion


@given(batches, prices, st.none() | st.integers(0, 30), st.data())
def test_the_optimum_is_the_cheapest_cut_that_fits_and_can_be_sent_back(
    batch, costs, capacity, data
):
    def for_each(values):
        return np.array(data.draw(st.lists(values, min_size=len(batch), max_size=len(batch))))

    orders = labelled(batch, costs)
    if data.draw(st.booleans()):
        own = {name: for_each(st.integers(0, 60).map(float)) for name in PRICES}
        cancelled = for_each(st.booleans()) & ~orders.y_true
        orders = replace(orders, prices=own, can_alert=for_each(st.booleans()), cancelled=cancelled)
    every_cut = [*orders.y_score, 2]
    result = evaluate(orders, threshold=0.5, candidates=every_cut, max_alerts=capacity)
    fitting = [row for row in result.candidates if capacity is None or row.alerts <= capacity]
    assert (result.optimum.cost, result.optimum.alerts) == min((r.cost, r.alerts) for r in fitting)
    assert result.recommended.cost == result.optimum.cost
    assert (result.best_f1.f1 or 0) == pytest.approx(max(r.f1 or 0 for r in result.candidates))
    again = evaluate(orders, threshold=result.optimum.threshold)
    assert (again.confusion, again.cost) == (result.optimum.confusion, result.optimum.cost)


def test_saving_is_null_when_having_no_model_costs_nothing():
    result = evaluate(labelled([(False, 0.9)], Costs()), threshold=0.5)
    assert (result.cost, result.saving, result.recall) == (8000, None, None)


def test_labels_and_predictions_cannot_be_passed_by_position():
    with pytest.raises(TypeError):
        Confusion.of(np.array([True]), np.array([False]))
    with pytest.raises(TypeError):
        Labelled(Costs(), np.array([True]), np.array([False]))


def test_intervals_cover_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(600):
        y_score = random.choice([0.05, 0.4], 800)
        part = Labelled(costs=Costs(), y_true=random.random(800) < y_score, y_score=y_score)
        found = evaluate(part, threshold=0.2).intervals
        truths = [0.4, 0.4 / 0.45, 400 * (0.6 * 8000 + 0.05 * 50_000)]
        covered.append(
            [low <= t <= high for (_, (low, high)), t in zip(found, truths, strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.025)


def test_the_interval_of_a_difference_is_newcombes():
    # The first example in Newcombe (1998), Statistics in Medicine 17.
    assert intervals.of_difference((56, 70), (48, 80)) == pytest.approx((0.0524, 0.3339), abs=1e-4)
