"""A model that is ready to score: one that latecall trained, or a user's own pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from app.domain.reasons import Reason
from app.domain.times import Instant
from app.ml.data.plain import Floats, Rows
from app.ml.features.conditions import ConditionsPlan
from app.ml.features.encoding import Orders
from app.ml.features.snapshot import Snapshot
from app.ml.registry.manifest import Manifest
from app.ml.scoring.scorer import TrainedScorer


class Scorer(Protocol):
    plan: ConditionsPlan | None
    """None if the model uses no live conditions."""

    def score(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> tuple[Floats, Rows]:
        """Probabilities of shape (orders,), and the features of shape (orders, n) for `reasons`."""

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | None
    ) -> Floats:
        """What checkout would have answered, if outcomes had come promptly up to `watermark`."""

    def snapshots(self, past: pl.DataFrame, as_of: Sequence[Instant]) -> list[Snapshot]:
        """Each from the orders placed shortly before it, and their outcomes by then."""

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        """The one to three things that raised this order's risk most."""

    def suggest(
        self, orders: Orders, snapshots: Sequence[Snapshot | None], threshold: float
    ) -> list[Instant | None]:
        """Each order's earliest promise with a probability under `threshold`, if there is one."""


class Model:
    def __init__(self, manifest: Manifest, pipeline: Any) -> None:
        self.manifest = manifest
        self.version = manifest.version
        self.fields = manifest.fields
        self.scorer = _scorer(manifest, pipeline)
        self.plan = self.scorer.plan

    def score_alone(self, orders: Sequence[Mapping[str, Any]]) -> Floats:
        """With no live conditions, as a manifest's probes are scored."""
        columns = {name: [order[name] for order in orders] for name in orders[0]}
        return self.scorer.score(columns, [None] * len(orders))[0]


def _scorer(manifest: Manifest, pipeline: Any) -> Scorer:
    if manifest.inputs is None:
        return TrainedScorer(pipeline)
    # Imported here, because only a user's own pipeline needs pandas.
    from app.ml.registry.own_pipeline import OwnPipeline

    return OwnPipeline(pipeline, manifest.fields, manifest.inputs)
