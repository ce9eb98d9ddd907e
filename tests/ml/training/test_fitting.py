import pickle
import pickletools
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

from app.demo.simulation import TIMEZONE, as_history, simulate
from app.domain.costs import Costs
from app.domain.times import DAY, HOUR, MINUTE, day_end, local_day
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.data.schema import Field
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.fitting import fit

COSTS = Costs()
THRESHOLD = COSTS.cost_optimal_threshold
NO_TIME = pl.lit(None, pl.Int64)


@pytest.fixture(scope="module")
def history(month):
    return month


@pytest.fixture(scope="module")
def parcels():
    """Simulated parcels with date promises. Postcodes that start with 7 take half as long again."""
    random, count = np.random.default_rng(0), 6000
    ordered_at = 20_000 * DAY + np.sort(random.integers(0, 120 * DAY, count))
    postcode = random.integers(10_000, 100_000, count)
    days = 5 * np.where(postcode // 10_000 == 7, 1.5, 1) * random.lognormal(0, 0.3, count)
    promised = ordered_at + random.integers(6, 10, count) * DAY
    frame = pl.DataFrame(
        {
            "order_id": np.arange(count).astype(str),
            "ordered_at": ordered_at,
            "promised_at": [day_end(local_day(at, TIMEZONE), TIMEZONE) for at in promised.tolist()],
            "delivered_at": ordered_at + (days * DAY).astype(np.int64),
            "postcode": postcode.astype(str),
        }
    ).with_columns(cancelled_at=NO_TIME)
    fields = [Field(name="postcode", kind="category", digits=5)]
    whole = History(frame, fields, TIMEZONE, frame["delivered_at"].max(), date_promises=True)
    return whole.known_at(ordered_at[-1] + 1)


@pytest.fixture(scope="module")
def fitted_on_parcels(parcels):
    return fit(parcels, COSTS)


def with_labels(history, *, without):
    frame = history.frame.with_columns(is_late=history.labels())
    frame = frame.with_columns(NO_TIME.alias(name) for name in ("delivered_at", *without))
    return replace(history, frame=frame, watermark=None, has_durations=False)


def auc(held_out, column="y_score"):
    return roc_auc_score(held_out["y_true"], held_out[column])


def cost(held_out, column):
    alert, late = held_out[column] >= THRESHOLD, held_out["y_true"]
    return COSTS.cost(tp=(alert & late).sum(), fp=(alert & ~late).sum(), fn=(~alert & late).sum())


def test_the_model_costs_less_than_the_textbook_one_on_the_latest_orders(history, fitted):
    held_out = fitted.held_out
    labelled = history.frame.filter(history.labels().is_not_null())
    assert held_out["ordered_at"].equals(labelled["ordered_at"][-len(held_out) :])
    assert cost(held_out, "y_score") < 0.85 * cost(held_out, "y_textbook")
    assert fitted.candidates[fitted.recipe] == cost(held_out, "y_score")
    assert "live conditions" in fitted.recipe


def test_probabilities_come_true_on_later_orders(fitted):
    later = as_history(simulate(date(2026, 4, 1), 30))
    scores = TrainedScorer(fitted.pipeline).score_frame(later.frame, later.frame, later.watermark)
    late = later.is_late().to_numpy()
    for fifth in np.array_split(scores.argsort(), 5):
        assert scores[fifth].mean() == pytest.approx(late[fifth].mean(), abs=0.04)


def test_training_twice_gives_the_same_model_and_reports_progress(history, fitted):
    shares = []
    again = fit(history, COSTS, lambda stage, share: shares.append(share))
    assert [step.state for step in again.pipeline] == [step.state for step in fitted.pipeline]
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_saved_model_holds_only_the_pipeline_our_steps_and_plain_data(fitted):
    saved = pickle.dumps(fitted.pipeline, protocol=2)
    named = {argument for code, argument, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
    assert named == {
        "sklearn.pipeline Pipeline",
        "app.ml.steps OrderFeatures",
        "app.ml.steps LateClassifier",
    }


def test_the_served_probability_is_the_pipelines(history, fitted):
    pipeline, orders = pickle.loads(pickle.dumps(fitted.pipeline)), history.frame[-300:]
    scorer = TrainedScorer(fitted.pipeline)
    moments = [scorer.plan.as_of(at, history.watermark) for at in orders["ordered_at"]]
    snapshots = scorer.snapshots(history.frame, moments)
    snapshots[::7] = [None] * len(snapshots[::7])
    served = scorer.score(orders.to_dict(as_series=False), snapshots)[0]

    given = pl.Series("_snapshot", [each and each.to_bytes() for each in snapshots], pl.Binary)
    assert isinstance(pipeline, Pipeline)
    assert pipeline.predict_proba(orders.with_columns(given))[:, 1].tolist() == served.tolist()
    assert (
        pipeline.predict_proba(orders.with_columns(_snapshot=None))[::7, 1].tolist()
        == served[::7].tolist()
    )


def test_the_pipeline_warns_when_it_scores_without_live_conditions(history, fitted):
    with pytest.warns(UserWarning, match="without live conditions.*app.notebook.score"):
        fitted.pipeline.predict_proba(history.frame[:2])


def test_the_pipeline_refuses_to_be_fitted_again(history, fitted):
    with pytest.raises(TypeError, match="latecall backtest"):
        clone(fitted.pipeline).fit(history.frame[:200], history.is_late()[:200])


def test_the_pipeline_reads_pandas_with_datetimes_gaps_and_other_spellings(history, fitted):
    orders = (
        history.frame[:50]
        .with_columns(
            pl.when(pl.int_range(50) > 5).then(name) for name in ("district", "distance_km")
        )
        .with_columns(_snapshot=None)
    )
    frame = pd.DataFrame(orders.to_dict(as_series=False)).iloc[:, ::-1]
    frame["hub"] = frame["hub"].str.upper()
    frame["ordered_at"] = pd.to_datetime(frame["ordered_at"], unit="us", utc=True)
    frame["promised_at"] = pd.to_datetime(frame["promised_at"] + 7 * HOUR, unit="us")
    expected = fitted.pipeline.predict_proba(orders)
    assert fitted.pipeline.predict_proba(frame).tolist() == expected.tolist()


def test_an_order_scores_the_same_alone_and_in_a_batch_whatever_it_holds(history, fitted):
    scorer, orders = TrainedScorer(fitted.pipeline), history.frame[-40:].to_dict(as_series=False)
    orders["hub"][:2] = [None, "a new hub"]
    orders["distance_km"][1:4] = [None, -500, 1e300]
    snapshots = scorer.snapshots(history.frame, [history.watermark // HOUR * HOUR - 8 * HOUR]) * 40
    together = scorer.score(orders, snapshots)[0]
    assert ((together > 0) & (together < 1)).all()
    for place in range(40):
        alone = {name: values[place : place + 1] for name, values in orders.items()}
        assert scorer.score(alone, snapshots[:1])[0][0] == together[place]


@pytest.mark.parametrize("without", [(), ("promised_at",), ("ordered_at", "promised_at")])
def test_a_history_of_labels_trains_too(history, without):
    labelled = with_labels(history, without=without)
    fitted = fit(labelled, COSTS)
    scorer = TrainedScorer(fitted.pipeline)
    orders = labelled.frame[:3].to_dict(as_series=False)
    scores, rows = scorer.score(orders, [None] * 3)

    assert auc(fitted.held_out) > max(0.58, auc(fitted.held_out, "y_textbook") - 0.02)
    assert scorer.plan is None
    assert scorer.suggest(orders, [None] * 3, THRESHOLD) == [None] * 3
    assert scorer.reasons(rows[0], labelled.frame.row(0, named=True))
    assert scorer.score_frame(labelled.frame[:3], labelled.frame, None) == pytest.approx(scores)


@pytest.mark.parametrize("fields", [[], ["hub"], ["distance_km"]])
def test_a_few_hundred_orders_with_few_fields_train(history, fields):
    kept = [field for field in history.fields if field.name in fields]
    small = replace(history, frame=history.frame[:300], fields=kept)
    assert fit(small, COSTS).held_out["y_score"].is_between(0, 1, "none").all()


def test_constant_and_empty_columns_do_no_harm(history):
    frame = history.frame[:3000].with_columns(
        weight_kg=1e12 / 3, order_value=pl.lit(None, pl.Float64), district=pl.lit(None, pl.String)
    )
    assert auc(fit(replace(history, frame=frame), COSTS).held_out) > 0.7


def test_a_further_time_is_learnt_from_relative_to_the_order(history):
    ready_at = pl.col("ordered_at") + (pl.col("delivered_at") - pl.col("ordered_at")) // 2
    frame = history.frame[:4000].with_columns(ready_at=ready_at)
    fields = [*history.fields, Field(name="ready_at", kind="time")]
    assert auc(fit(replace(history, frame=frame, fields=fields), COSTS).held_out) > 0.95


def test_an_unseen_postcode_takes_the_risk_of_its_area(parcels, fitted_on_parcels):
    orders = parcels.frame[[-1, -1]].with_columns(
        postcode=pl.Series(["71234", "31234"]), _snapshot=None
    )
    assert not parcels.frame["postcode"].is_in(["71234", "31234"]).any()
    slow, quick = fitted_on_parcels.pipeline.predict_proba(orders)[:, 1]
    assert slow > 2 * quick


def test_too_little_history_is_refused_with_what_is_needed(history):
    with pytest.raises(BadInput, match=r"at least 100 orders.* has 60"):
        fit(replace(history, frame=history.frame[:60]), COSTS)


def test_one_class_is_refused_with_what_is_needed(history):
    with pytest.raises(BadInput, match=r"10 late .*: 0 late"):
        fit(replace(history, frame=history.frame.filter(~history.is_late())), COSTS)


@pytest.mark.parametrize(
    ("business", "model", "unit"),
    [("history", "fitted", MINUTE), ("parcels", "fitted_on_parcels", DAY)],
)
def test_the_suggested_promise_is_the_earliest_under_the_threshold(request, business, model, unit):
    history = request.getfixturevalue(business)
    scorer = TrainedScorer(request.getfixturevalue(model).pipeline)
    orders = history.frame[-200:].to_dict(as_series=False)
    moments = [scorer.plan.as_of(at, history.watermark) for at in orders["ordered_at"]]
    snapshots = scorer.snapshots(history.frame, moments)
    suggested = np.array(scorer.suggest(orders, snapshots, THRESHOLD))

    def scores(promises):
        return scorer.score(orders | {"promised_at": promises}, snapshots)[0]

    assert (scores(suggested) < THRESHOLD).all()
    assert (scores(suggested - unit) >= THRESHOLD).all()
    for promise in suggested.tolist():
        end_of_day = day_end(local_day(promise, TIMEZONE), TIMEZONE)
        assert promise == (end_of_day if history.date_promises else promise // MINUTE * MINUTE)
    assert scorer.suggest(orders, snapshots, 1e-9) == [None] * 200
