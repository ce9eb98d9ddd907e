"""Simulated orders with many column types, and pipelines as people write them.

The functions are here, and not in a test, because a saved pipeline must be able to import them.
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

ZONE = "Asia/Ho_Chi_Minh"
COUNT = 200
_random = np.random.default_rng(0)


def _some_missing(values, marker):
    missing = _random.random(COUNT) < 0.15
    return [marker if gone else value for value, gone in zip(values, missing, strict=True)]


def _pick(*values):
    return _random.choice(values, COUNT).tolist()


_slots = pd.Timestamp("2026-03-01") + pd.to_timedelta(_random.integers(0, 999, COUNT), unit="h")
ORDERS = pd.DataFrame(
    {
        "Distance KM": _random.uniform(1, 20, COUNT).round(2),
        "rain": _some_missing(_random.uniform(0, 9, COUNT).round(1), np.nan),
        "hub": _pick(1, 2, 3, 10),
        "fragile": _pick(True, False),
        "gift": pd.Series(_some_missing(_pick(True, False), np.nan), dtype=object),
        "District": _pick("Quận 1", "Gò Vấp", "TP Thủ Đức"),
        "payment": pd.Series(_some_missing(_pick("Cash", "card"), None), dtype=object),
        "size": pd.Categorical(_pick("S", "M", "L")),
        "lane": pd.Categorical(_pick(7, 8, 9)),
        "postcode": _pick("01000", "04106", "70000"),
        "floor": _pick("1", "2", "3"),
        "slot": _slots,
        "slot_abroad": _slots.tz_localize("+05:30"),
    }
)
LATE = _random.random(COUNT) < (
    ORDERS["Distance KM"] / 60
    + 0.3 * ORDERS["fragile"]
    + 0.2 * (ORDERS["size"] == "L")
    + 0.2 * (ORDERS["lane"] == 8)
)


def flag(orders):
    return np.where(orders["fragile"], 1, 0).reshape(-1, 1)


def flag_from_text(orders):
    return orders[["fragile"]] == "True"


def negated(orders):
    return ~orders


def as_text(orders):
    return orders.astype(str)


def codes(orders):
    return orders.apply(lambda column: column.cat.codes)


def hours(orders):
    return orders.apply(lambda column: column.dt.hour)


def parsed_hours(orders):
    return hours(orders.apply(pd.to_datetime))


def region(orders):
    return orders.apply(lambda column: column.str[:2])


def logistic(*steps):
    return make_pipeline(*steps, LogisticRegression())


def by_column(*parts):
    return make_column_transformer(*parts, remainder="passthrough", sparse_threshold=0)


def one_hot(*steps):
    return make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore", sparse_output=False))


_apply = FunctionTransformer
_TEXT = make_column_selector(dtype_exclude=["number", "bool"])
_MIXED = ["Distance KM", "rain", "hub", "fragile", "size", "lane"]
PIPELINES = {
    "np.where on a boolean": (["fragile"], lambda: logistic(_apply(flag))),
    "~ on a boolean": (["fragile"], lambda: logistic(_apply(negated))),
    "a scaled boolean": (["Distance KM", "fragile"], lambda: logistic(StandardScaler())),
    "booleans with blanks": (
        ["gift", "rain"],
        lambda: logistic(SimpleImputer(), StandardScaler()),
    ),
    "encoded types": (
        ["fragile", "gift", "hub", "District", "payment", "postcode", "floor", "size", "lane"],
        lambda: logistic(one_hot()),
    ),
    "whole numbers made text": (["hub", "fragile"], lambda: logistic(one_hot(_apply(as_text)))),
    "None for missing text": (
        ["payment", "Distance KM"],
        lambda: logistic(
            by_column(
                (one_hot(SimpleImputer(missing_values=None, strategy="constant")), ["payment"])
            )
        ),
    ),
    "an imputer before an encoder": (
        ["floor", "District", "rain", "fragile"],
        lambda: logistic(
            by_column(
                (one_hot(SimpleImputer(strategy="most_frequent")), _TEXT),
                (SimpleImputer(), ["rain"]),
            )
        ),
    ),
    "category codes": (["size"], lambda: logistic(_apply(codes))),
    "datetimes": (["slot", "slot_abroad"], lambda: logistic(_apply(hours))),
    "times parsed by the pipeline": (["slot"], lambda: logistic(_apply(parsed_hours))),
    "the start of a postcode": (["postcode"], lambda: logistic(one_hot(_apply(region)))),
    "gradient boosting": (_MIXED, lambda: HistGradientBoostingClassifier(max_iter=5)),
    "LightGBM": (_MIXED, lambda: LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)),
    "a forest": (
        ["District", "rain", "hub"],
        lambda: make_pipeline(
            by_column((OrdinalEncoder(), ["District"])), RandomForestClassifier(5, random_state=0)
        ),
    ),
    "a calibrated search": (
        ["floor", "District", "Distance KM"],
        lambda: CalibratedClassifierCV(
            GridSearchCV(
                logistic(by_column((TargetEncoder(), ["floor", "District"]))),
                {"logisticregression__C": [1]},
                cv=2,
            ),
            cv=2,
        ),
    ),
}


def fitted(name):
    """The pipeline, and the orders that it was fitted on."""
    columns, make = PIPELINES[name]
    return make().fit(ORDERS[columns], LATE), ORDERS[columns]


def as_requests(orders):
    """As checkout would send them."""
    records = orders.astype(object).where(orders.notna(), None).to_dict("records")
    return [
        {name: v.isoformat() if isinstance(v, pd.Timestamp) else v for name, v in order.items()}
        for order in records
    ]
