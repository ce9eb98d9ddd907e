"""The model to beat: a scaler, one-hot columns and logistic regression on an order's own fields."""

import warnings

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from app.domain.times import DAY, HOUR, wall_clock
from app.ml.data.history import History
from app.ml.data.plain import Floats, Ints

_MOST_ORDERS = 300_000
FEWEST_OF_A_CATEGORY = 30


def logistic_baseline(history: History, orders: pl.DataFrame) -> Floats:
    """The probabilities of `orders` under a textbook model fitted on `history`."""
    labelled = history.frame.with_columns(_label=history.labels()).drop_nulls("_label")
    labelled = labelled.gather_every(-(-labelled.height // _MOST_ORDERS))
    scaler = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    ).fit(numbers := _numbers(history, labelled))
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", min_frequency=FEWEST_OF_A_CATEGORY
    ).fit(categories := _categories(history, labelled))

    def design(numbers: Floats, categories: Ints) -> sparse.csr_array:
        return sparse.hstack([scaler.transform(numbers), one_hot.transform(categories)], "csr")

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=200)
        model.fit(design(numbers, categories), labelled["_label"].to_numpy())
    scores = [
        model.predict_proba(design(_numbers(history, some), _categories(history, some)))[:, 1]
        for some in orders.iter_slices(_MOST_ORDERS)
    ]
    return np.concatenate([np.empty(0), *scores])


def _numbers(history: History, orders: pl.DataFrame) -> Floats:
    columns = [pl.col(f.name).clip(-1e30, 1e30) for f in history.fields if f.kind == "number"]
    times = ["promised_at", *(f.name for f in history.fields if f.kind == "time")]
    columns += [(pl.col(name) - pl.col("ordered_at")) / HOUR for name in times]
    if history.has("ordered_at"):
        wall = pl.lit(wall_clock(orders["ordered_at"].to_numpy(), history.timezone))
        columns += [(wall % DAY // HOUR).alias("_hour"), ((wall // DAY + 3) % 7).alias("_weekday")]
    return orders.select(columns).cast(pl.Float64).to_numpy()


def _categories(history: History, orders: pl.DataFrame) -> Ints:
    """As numbers, which scikit-learn encodes far faster than text. It needs at least one column."""
    names = [f.name for f in history.fields if f.kind == "category"]
    codes = [(orders[name].hash() // 2).cast(pl.Int64).to_numpy() for name in names]
    return np.column_stack([np.zeros(orders.height, np.int64), *codes])
