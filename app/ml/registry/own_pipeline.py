"""A data scientist's own scikit-learn pipeline, given orders in the form that it was fitted on."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from app.domain.reasons import Reason
from app.domain.times import Instant
from app.ml.data.plain import Floats, Ints, Rows
from app.ml.data.schema import Field
from app.ml.features.encoding import Orders
from app.ml.features.snapshot import Snapshot
from app.ml.registry.inputs import Inputs
from app.ml.registry.own_columns import OwnColumn
from app.ml.scoring.protocol import Scorer

_REASONS = 3


class OwnPipeline(Scorer):
    def __init__(self, pipeline: Any, fields: Sequence[Field], inputs: Inputs) -> None:
        self._pipeline = pipeline
        self._fields = fields
        self._inputs = inputs
        self._columns = {field.name: OwnColumn(field, inputs) for field in fields}
        self._whole = [name for name, own in self._columns.items() if own.type.dtype == "int"]

    def score(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> tuple[Floats, Rows]:
        return self.probabilities(orders), np.empty((len(snapshots), 0), np.float32)

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | Ints | None
    ) -> Floats:
        return self.probabilities(orders.to_dict(as_series=False))

    def probabilities(self, orders: Orders) -> NDArray[np.float64]:
        """NaN for an order that the pipeline cannot score, whose neighbours are still scored."""
        frame = self.frame(orders)
        # A null or a fraction turns a column of whole numbers into floats. Such orders are scored
        # apart, so that they do not change the types that the other orders get.
        groups = defaultdict(list)
        for place, whole in enumerate(_are_whole(frame[self._whole]).tolist()):
            groups[tuple(whole)].append(place)
        scores = np.empty(len(frame))
        for places in groups.values():
            scores[places] = self._isolating(frame.iloc[places])
        return scores

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        """The fields that would lower the risk most if they had their usual value."""
        # A time has no usual value to compare with.
        fields = [field for field in self._fields if field.kind != "time"]
        variants = [order, *({**order, f.name: f.example()} for f in fields)]
        scores = self.probabilities({f.name: [v[f.name] for v in variants] for f in self._fields})
        raised_by = np.nan_to_num(scores[0] - scores[1:])
        most = [fields[n] for n in np.argsort(-raised_by)[:_REASONS] if raised_by[n] > 0.005]
        usual = Reason(code="usual_risk", values={"share": f"{scores[0]:.0%}"})
        return [_reason(field, order[field.name]) for field in most] or [usual]

    def frame(self, orders: Orders) -> pd.DataFrame:
        return pd.DataFrame({name: own.of(orders[name]) for name, own in self._columns.items()})

    def predict(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """Raises whatever the pipeline raises."""
        fits = map(np.all, _are_whole(frame[self._whole]).T)
        frame = frame.astype(dict.fromkeys(compress(self._whole, fits), np.int64))
        names = self._inputs.names
        given = frame.to_numpy() if names is None else frame.rename(columns=names)
        with warnings.catch_warnings(action="ignore"):
            scores = self._pipeline.predict_proba(given.copy())
        return np.asarray(scores, dtype=np.float64)[:, self._inputs.late_column]

    def _isolating(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """Halves a batch that fails, until the orders that make it fail are alone."""
        try:
            return self.predict(frame.reset_index(drop=True))
        except Exception:  # The user's code may raise anything.
            if len(frame) == 1:
                return np.array([np.nan])
        half = len(frame) // 2
        return np.concatenate([self._isolating(frame[:half]), self._isolating(frame[half:])])


def _are_whole(numbers: pd.DataFrame) -> NDArray[np.bool_]:
    """Of shape (orders, columns). False for NaN."""
    values = numbers.to_numpy(np.float64)
    return np.asarray(values == values.round())


def _reason(field: Field, value: Any) -> Reason:
    values = {"field": field.name}
    if value is None:
        return Reason(code="field_unknown", values=values)
    if field.kind == "number":
        usual = {"value": f"{value:,g}", "usual": f"{field.percentiles[50]:,g}"}
        return Reason(code="field_number", values=values | usual)
    return Reason(code="field_value", values=values | {"value": value})
