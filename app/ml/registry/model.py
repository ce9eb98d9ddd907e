"""A model that is ready to score: one that latecall trained, or a user's own pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.ml.data.plain import Floats
from app.ml.registry.manifest import Manifest
from app.ml.scoring.protocol import Scorer
from app.ml.scoring.scorer import TrainedScorer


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
