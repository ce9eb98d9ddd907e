"""A model that is ready to score: its manifest, and its pipeline behind one interface."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.domain.reasons import Reason
from app.domain.times import Instant
from app.ml.features.snapshot import Snapshot
from app.ml.registry.manifest import Manifest
from app.ml.scoring.scorer import Scorer

if TYPE_CHECKING:
    from app.ml.registry.own_pipeline import OwnPipeline

Columns: TypeAlias = Mapping[str, Sequence[Any]]


class Model:
    def __init__(self, manifest: Manifest, pipeline: Any) -> None:
        self.manifest = manifest
        self.version = manifest.version
        self.fields = manifest.fields
        self.scorer = _scorer(manifest, pipeline)
        self.plan = self.scorer.plan

    def as_of(self, ordered_at: Instant, watermark: Instant | None) -> Instant | None:
        """When the snapshot that this order uses was taken; None if it uses none."""
        return self.plan.as_of(ordered_at, watermark) if self.plan else None

    def score(
        self, orders: Columns, snapshots: Sequence[Snapshot | None]
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Each order's probability, and the row of features that its reasons need."""
        if not isinstance(self.scorer, Scorer):
            return self.scorer.probabilities(orders), np.empty((len(snapshots), 0), np.float32)
        features = self.scorer.features(orders, snapshots)
        return self.scorer.probabilities(features), features

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | None
    ) -> NDArray[np.float64]:
        if orders.is_empty():
            return np.empty(0)
        if not isinstance(self.scorer, Scorer):
            return self.scorer.probabilities(orders.to_dict(as_series=False))
        return self.scorer.score_frame(orders, past, watermark)

    def snapshots(self, past: pl.DataFrame, as_of: Sequence[Instant]) -> list[Snapshot]:
        assert isinstance(self.scorer, Scorer)
        return self.scorer.snapshots(past, as_of)

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        if not isinstance(self.scorer, Scorer):
            return self.scorer.reasons(order)
        return self.scorer.reasons(np.frombuffer(features, np.float32), order)

    def suggest(
        self, orders: Columns, snapshots: Sequence[Snapshot | None], threshold: float
    ) -> Sequence[Instant | None]:
        if not isinstance(self.scorer, Scorer):
            return [None] * len(snapshots)
        return self.scorer.suggest(orders, snapshots, threshold)

    def score_alone(self, orders: Sequence[Mapping[str, Any]]) -> NDArray[np.float64]:
        """With no live conditions, as probes are."""
        columns = {name: [order[name] for order in orders] for name in orders[0]}
        return self.score(columns, [None] * len(orders))[0]


def _scorer(manifest: Manifest, pipeline: Any) -> "Scorer | OwnPipeline":
    if manifest.inputs is None:
        return Scorer(pipeline)
    # Only a user's own pipeline needs pandas.
    from app.ml.registry import own_pipeline

    return own_pipeline.OwnPipeline(pipeline, manifest.fields, manifest.inputs)
