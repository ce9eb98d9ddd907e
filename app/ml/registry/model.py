"""A model that is ready to score: one that latecall trained, or a user's own pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from app.domain.events import EVENTS_SCHEMA
from app.domain.times import HOUR
from app.ml.data.plain import Floats
from app.ml.data.schema import DTYPES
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

    def look_alone(self, orders: Sequence[Mapping[str, Any]]) -> Floats:
        """The outlook of each order half way to its promise, with ever more of the model's events.

        Of shape (orders, 2): the probability, and the log of one plus the hours that remain. A
        model that cannot look again has no columns.
        """
        if not self.scorer.can_look_again:
            return np.empty((len(orders), 0))
        types = dict.fromkeys(("ordered_at", "promised_at"), DTYPES["time"])
        types |= {field.name: DTYPES[field.kind] for field in self.fields}
        half_way = (pl.col("ordered_at") + pl.col("promised_at")) // 2
        looks = pl.DataFrame(orders, types).with_columns(
            order_id=pl.int_range(pl.len()).cast(pl.String), as_of=half_way, events_through=half_way
        )
        names = self.scorer.event_names
        happened = [
            (look["order_id"], name, (look["ordered_at"] + look["as_of"]) // 2)
            for number, look in enumerate(looks.iter_rows(named=True))
            for name in names[: number % (len(names) + 1)]
        ]
        events = pl.DataFrame(happened, EVENTS_SCHEMA, orient="row")
        outlook = self.scorer.outlook(looks, events, [None] * looks.height, arrival=True)
        remaining = (outlook["expected_at"] - looks["as_of"]) / HOUR
        return np.column_stack([outlook["late_probability"], remaining.log1p()])


def _scorer(manifest: Manifest, pipeline: Any) -> Scorer:
    if manifest.inputs is None:
        return TrainedScorer(pipeline)
    # Imported here, because only a user's own pipeline needs pandas.
    from app.ml.registry.own_pipeline import OwnPipeline

    return OwnPipeline(pipeline, manifest.fields, manifest.inputs)
