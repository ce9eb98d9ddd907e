"""Scores orders with a trained pipeline, without the cost of a frame for each call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from app.domain.reasons import Reason
from app.domain.times import Instant
from app.ml.data.plain import Floats, Rows
from app.ml.features.conditions import ConditionsPlan
from app.ml.features.encoding import Orders
from app.ml.features.rows import Features
from app.ml.features.snapshot import Snapshot
from app.ml.scoring import explanation, promises
from app.ml.scoring.classifier import Classifier


class TrainedScorer:
    """Implements `Scorer` in `registry/model.py`, which describes the methods."""

    def __init__(self, pipeline: Any) -> None:
        steps = dict(pipeline.steps)
        self._features = Features.model_validate(steps["features"].state)
        self._classifier = Classifier.model_validate(steps["classifier"].state)
        conditions = self._features.conditions
        self.plan: ConditionsPlan | None = conditions.plan if conditions else None

    def snapshots(self, past: pl.DataFrame, as_of: Sequence[Instant]) -> list[Snapshot]:
        return self._features.snapshots(past, as_of)

    def score(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> tuple[Floats, Rows]:
        rows = self._features.rows(orders, snapshots)
        return self._classifier.probabilities(rows), rows

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | None
    ) -> Floats:
        scores = np.empty(orders.height)
        for places, rows in self._features.in_bulk(orders, past, watermark):
            scores[places] = self._classifier.probabilities(rows)
        return scores

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        row = np.frombuffer(features, np.float32)
        return explanation.reasons(self._features, self._classifier, row, order)

    def suggest(
        self, orders: Orders, snapshots: Sequence[Snapshot | None], threshold: float
    ) -> list[Instant | None]:
        return promises.earliest(self._features, self._classifier, orders, snapshots, threshold)
