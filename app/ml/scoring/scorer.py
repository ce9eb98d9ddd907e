"""Scores orders with a trained pipeline, without the cost of a frame for each call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from app.domain.events import no_events
from app.domain.reasons import Reason
from app.domain.times import Instant
from app.ml.data.plain import Floats, Ints, Rows
from app.ml.features.encoding import Orders
from app.ml.features.rows import Features
from app.ml.features.snapshot import Snapshot
from app.ml.scoring import explanation, promises
from app.ml.scoring.classifier import Classifier
from app.ml.scoring.looking import Looker
from app.ml.scoring.outlook import Outlook
from app.ml.scoring.protocol import Scorer


class TrainedScorer(Scorer):
    features: Features

    def __init__(self, pipeline: Any) -> None:
        steps = dict(pipeline.steps)
        self.features = Features.model_validate(steps["features"].state)
        self._classifier = Classifier.model_validate(steps["classifier"].state)
        conditions = self.features.conditions
        self.plan = conditions.plan if conditions else None
        self._looker = None
        if saved := steps["classifier"].state.get("outlook"):
            outlook = Outlook.model_validate(saved)
            self._looker = Looker(self.features, self._classifier, outlook)
            self.event_names, self.can_look_again = outlook.legs.names, True

    def snapshots(
        self, past: pl.DataFrame, as_of: Sequence[Instant], events: pl.DataFrame | None = None
    ) -> list[Snapshot]:
        if self._looker is None:
            return self.features.snapshots(past, as_of)
        return self._looker.snapshots(past, as_of, no_events() if events is None else events)

    def score(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> tuple[Floats, Rows]:
        rows = self.features.rows(self.features.encoder.encode(orders), snapshots)
        return self._classifier.probabilities(rows), rows

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | Ints | None
    ) -> Floats:
        scores = np.empty(orders.height)
        for part in self.features.in_bulk(orders, past, watermark):
            scores[part.places] = self._classifier.probabilities(part.rows)
        return scores

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        row = np.frombuffer(features, np.float32)
        return explanation.reasons(self.features, self._classifier, row, order)

    def suggest(
        self, orders: Orders, snapshots: Sequence[Snapshot | None], threshold: float | Floats
    ) -> list[Instant | None]:
        return promises.earliest(self.features, self._classifier, orders, snapshots, threshold)

    def outlook(
        self,
        looks: pl.DataFrame,
        events: pl.DataFrame,
        snapshots: Sequence[Snapshot | None],
        *,
        arrival: bool,
    ) -> pl.DataFrame:
        if self._looker is None:
            return super().outlook(looks, events, snapshots, arrival=arrival)
        return self._looker.with_snapshots(looks, events, snapshots, arrival=arrival)

    def outlook_frame(
        self,
        looks: pl.DataFrame,
        events: pl.DataFrame,
        past: pl.DataFrame,
        watermark: Instant | Ints | None,
        *,
        arrival: bool,
    ) -> pl.DataFrame:
        if self._looker is None:
            return super().outlook_frame(looks, events, past, watermark, arrival=arrival)
        return self._looker.in_bulk(looks, events, past, watermark, arrival=arrival)
