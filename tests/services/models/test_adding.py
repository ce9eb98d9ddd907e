"""A user's own pipeline scores here as it does in their notebook."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn

from app.ml.registry.inputs import Inputs
from app.ml.registry.manifest import Manifest
from tests.support import own_pipelines as own
from tests.support.installations import Business
from tests.support.own_pipelines import LATE, ORDERS, PIPELINES, ZONE, FunctionTransformer

NUMBERS = ORDERS[["Distance KM", "hub"]]


def add(business, pipeline, sample, *options, status=0):
    if pipeline is not None:
        joblib.dump(pipeline, business.folder / "own.joblib")
    sample.to_csv(business.folder / "sample.csv", index=False)
    command = ["models", "add", "own.joblib", "--sample", "sample.csv", "--timezone", ZONE]
    return business.run(*command, "--activate", *options, status=status)


def scored(business, orders):
    orders.reset_index(drop=True).to_csv(business.folder / "orders.csv", index_label="order_id")
    business.run("score", "orders.csv", "--out", "scored.parquet", "--timezone", ZONE)
    return pl.read_parquet(business.folder / "scored.parquet")["late_probability"].to_list()


def its_own(pipeline, orders, column=1):
    return pytest.approx(pipeline.predict_proba(orders)[:, column].tolist(), abs=1e-9)


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with Business(tmp_path_factory.mktemp("own")).serve() as server:
        yield server


@pytest.mark.parametrize("name", PIPELINES)
def test_a_file_and_a_request_get_the_pipelines_own_probabilities(serving, name):
    pipeline, orders = own.fitted(name)
    assert np.ptp(pipeline.predict_proba(orders)[:, 1]) > 0.001
    add(serving.business, pipeline, orders)
    assert scored(serving.business, orders) == its_own(pipeline, orders)

    serving.ops.post("/models/active/activate").raise_for_status()
    sent = own.as_requests(orders)
    batch = serving.ops.post("/predict/batch?dry_run=true", json={"orders": sent}).json()["results"]
    assert [result["late_probability"] for result in batch] == its_own(pipeline, orders)
    alone = [serving.ops.post("/predict?dry_run=true", json=order).json() for order in sent[:8]]
    assert [result["late_probability"] for result in alone] == its_own(pipeline, orders[:8])
    unknown = serving.ops.post("/predict?dry_run=true", json=dict.fromkeys(orders.columns)).json()
    assert 0 <= unknown["late_probability"] <= 1


def test_a_null_among_whole_numbers_changes_no_other_orders_score(business):
    pipeline, orders = own.fitted("whole numbers made text")
    add(business, pipeline, orders)
    with_null = pd.concat([orders.astype({"hub": "Int64"}), pd.DataFrame({"fragile": [True]})])
    assert scored(business, with_null)[:-1] == its_own(pipeline, orders)


def test_an_unknown_boolean_is_the_commonest_value_and_not_true(business):
    pipeline, orders = own.fitted("np.where on a boolean")
    add(business, pipeline, orders.assign(fragile=np.arange(len(orders)) % 3 == 0))
    odd = pd.DataFrame({"fragile": [None, "maybe", "0", "1"]})
    assert scored(business, odd) == its_own(pipeline, pd.DataFrame({"fragile": [0, 0, 0, 1]}))


def test_a_new_postcode_keeps_its_leading_zero(business):
    pipeline, orders = own.fitted("the start of a postcode")
    add(business, pipeline, orders)
    new = pd.DataFrame({"postcode": ["04999", "70123"]})
    assert scored(business, new) == its_own(pipeline, new)


def test_numbers_that_were_a_category_are_named_with_an_option(business):
    orders = ORDERS[["lane"]]
    pipeline = own.logistic(FunctionTransformer(own.codes)).fit(orders, LATE)
    assert "--category" in add(business, pipeline, orders, status=2).stderr
    add(business, pipeline, orders, "--category", "lane")
    assert scored(business, orders) == its_own(pipeline, orders)


def test_its_own_probabilities_in_the_sample_settle_the_types_or_stop_the_command(business):
    orders = ORDERS[["fragile"]].astype(str)
    pipeline = own.logistic(FunctionTransformer(own.flag_from_text)).fit(orders, LATE)
    theirs = pipeline.predict_proba(orders)[:, 1]
    add(business, pipeline, orders.assign(y_score=theirs))
    assert scored(business, orders) == its_own(pipeline, orders)
    refusal = add(business, pipeline, orders.assign(y_score=theirs / 2), status=2).stderr
    assert "Row 2 has the y_score" in refusal


def test_the_user_may_say_which_class_is_late(business):
    pipeline = own.logistic().fit(NUMBERS, np.where(LATE, "Delayed", "Punctual"))
    for options in ([], ["--late-class", "Lost"]):
        assert "'Delayed'" in add(business, pipeline, NUMBERS, *options, status=2).stderr
    add(business, pipeline, NUMBERS, "--late-class", "delayed")
    assert scored(business, NUMBERS) == its_own(pipeline, NUMBERS, column=0)


@pytest.mark.parametrize(
    ("now", "then"),
    [(b"LogisticRegression", b"LogisticRegressorX"), (b"with_mean", b"with_mid_")],
    ids=["a class is gone", "an attribute is new"],
)
def test_a_pickle_from_an_older_scikit_learn_names_both_versions_and_the_fix(business, now, then):
    here = sklearn.__version__
    older = "0" + here[1:]
    pickled = pickle.dumps(own.logistic(own.StandardScaler()).fit(NUMBERS, LATE))
    changed = pickled.replace(here.encode(), older.encode()).replace(now, then)
    (business.folder / "own.joblib").write_bytes(changed)
    said = " ".join(add(business, None, NUMBERS, status=2).stderr.split())
    assert f"saved with scikit-learn {older}, and latecall has {here}. Fit and save it" in said


@pytest.mark.parametrize(
    ("function", "dtype"), [(own.flag, bool), (own.flag_from_text, str)], ids=["booleans", "text"]
)
def test_a_folder_of_the_first_release_gets_booleans_if_it_was_fitted_on_them(
    business, function, dtype
):
    orders = ORDERS[["fragile"]].astype(dtype)
    pipeline = own.logistic(FunctionTransformer(function)).fit(orders, LATE)
    # What version 0.1.0 recorded for either pipeline. Its probes are scored with the text.
    field = {"name": "fragile", "kind": "category", "shares": {"true": 0.5, "false": 0.5}}
    inputs = Inputs(
        names={"fragile": "fragile"},
        late_column=1,
        spellings={"fragile": {"true": "True", "false": "False"}},
        for_null={},
        for_unseen={},
    )
    manifest = Manifest(
        **dict.fromkeys(("source", "recipe"), "own"),
        created_at=10**15,
        timezone=ZONE,
        needs_promise=False,
        fields=[field],
        orders=2,
        inputs=inputs,
    )
    sample = pl.DataFrame({"ordered_at": None, "promised_at": None, "fragile": ["true", "false"]})
    business.installation.models.save(manifest, pipeline, sample)
    business.run("models", "activate", "latest")
    assert scored(business, orders) == its_own(pipeline, orders)
