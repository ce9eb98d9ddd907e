"""The steps of the scikit-learn pipeline, and the only classes of ours that are ever pickled.

Saved models name this module, so it never moves. The steps hold plain data only.
"""

import warnings
from datetime import date
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import Pipeline

from app.domain.text import category
from app.domain.times import parse_deadline, parse_time
from app.ml.data.plain import Floats, Rows
from app.ml.features.encoding import Encoder
from app.ml.features.rows import Features
from app.ml.features.snapshot import Snapshot
from app.ml.scoring.classifier import Classifier
from app.ml.scoring.outlook import Outlook

SNAPSHOT_COLUMN = "_snapshot"
_WITHOUT_CONDITIONS = (
    "These orders are scored without live conditions, so their probabilities differ from those of "
    "`latecall score`. `app.notebook.score(orders)` gives the same ones. To score without live "
    f"conditions on purpose, add a column {SNAPSHOT_COLUMN} that is empty."
)


class _Learnt(BaseEstimator):  # type: ignore[misc]
    """A step that `fitting.fit` has already fitted: it needs outcomes that `y` cannot carry."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state

    def fit(self, X: Any, y: Any = None) -> Self:
        raise TypeError(
            "A latecall model cannot be fitted again here, so it cannot be cross-validated: it "
            "learns from delivery times, which y cannot carry. Use `latecall train`, and "
            "`latecall backtest` to test it on orders that it has not seen."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    # scikit-learn's own pair would stamp its version on the pickle, and warn after an upgrade.
    def __getstate__(self) -> dict[str, Any]:
        return {"state": self.state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.state = saved["state"]

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"{type(self).__name__}()"


class OrderFeatures(TransformerMixin, _Learnt):  # type: ignore[misc]
    """Takes a polars or pandas frame of orders.

    A `_snapshot` column may hold each order's `Snapshot.to_bytes()`. Where it is null, an order's
    conditions are unknown.
    """

    def unpack(self) -> Features:
        return Features.model_validate(self.state)

    def transform(self, X: Any) -> Rows:
        features = self.unpack()
        encoder = features.encoder
        if features.conditions and SNAPSHOT_COLUMN not in X.columns:
            warnings.warn(_WITHOUT_CONDITIONS, stacklevel=2)
        orders = {
            name: [_cell(encoder, name, value) for value in _values(X[name])]
            for name in encoder.inputs
        }
        given = _values(X[SNAPSHOT_COLUMN]) if SNAPSHOT_COLUMN in X.columns else [None] * len(X)
        snapshots = {data: Snapshot.from_bytes(data) for data in set(given) if data is not None}
        return features.rows(encoder.encode(orders), [snapshots.get(data) for data in given])


class LateClassifier(ClassifierMixin, _Learnt):  # type: ignore[misc]
    @property
    def classes_(self) -> NDArray[np.int64]:
        return np.array([0, 1])

    def unpack(self) -> Classifier:
        return Classifier.model_validate(self.state)

    def predict_proba(self, X: Rows) -> Floats:
        late = self.unpack().probabilities(X)
        return np.column_stack([1 - late, late])

    def predict(self, X: Rows) -> NDArray[np.int64]:
        """The likelier class. An alert follows from the costs instead."""
        return (self.predict_proba(X)[:, 1] > 0.5).astype(np.int64)


def as_pipeline(features: Features, classifier: Classifier, outlook: Outlook | None) -> Pipeline:
    later = {"outlook": outlook.model_dump()} if outlook else {}
    return Pipeline(
        [
            ("features", OrderFeatures(features.model_dump())),
            ("classifier", LateClassifier(classifier.model_dump() | later)),
        ]
    )


def _values(column: Any) -> list[Any]:
    values = column.to_list()
    unknown = column.isna() if hasattr(column, "isna") else column.is_null()
    return [None if gap else value for value, gap in zip(values, unknown.to_list(), strict=True)]


def _cell(encoder: Encoder, name: str, value: Any) -> Any:
    if name in encoder.digits:
        return category(value, encoder.digits[name])
    if not isinstance(value, date | str) or name in encoder.plain_numbers:
        return value
    text = value if isinstance(value, str) else value.isoformat()
    if name == "promised_at":
        return parse_deadline(text, encoder.timezone, midnight_is_date=encoder.date_promises)
    return parse_time(text, encoder.timezone)
