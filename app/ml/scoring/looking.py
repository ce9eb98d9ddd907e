"""Looks at open orders: from frames of orders and events to their outlook."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from app.domain.times import Instant
from app.ml.data.plain import Floats, Ints, Rows
from app.ml.features.encoding import Encoded
from app.ml.features.leg_conditions import Journeys
from app.ml.features.legs import Spans, skew
from app.ml.features.looks import Looks
from app.ml.features.rows import LIVE, Features
from app.ml.features.snapshot import Snapshot
from app.ml.features.timeline import Timeline
from app.ml.scoring.classifier import Classifier
from app.ml.scoring.outlook import Outlook


class Looker:
    def __init__(self, features: Features, classifier: Classifier, outlook: Outlook) -> None:
        self._features, self._classifier, self._outlook = features, classifier, outlook

    def with_snapshots(
        self,
        looks: pl.DataFrame,
        events: pl.DataFrame,
        snapshots: Sequence[Snapshot | None],
        *,
        arrival: bool,
    ) -> pl.DataFrame:
        orders, live = self._features.encode(looks), self._outlook.conditions
        shifts = np.zeros((looks.height, len(self._outlook.legs.typical)))
        if live:
            shifts = live.from_snapshots(snapshots, live.keys.of(orders.parts))
        rows = self._features.rows(orders, snapshots)
        return _frame(looks, self._read(looks, events, orders, rows, shifts, arrival), arrival)

    def in_bulk(
        self,
        looks: pl.DataFrame,
        events: pl.DataFrame,
        past: pl.DataFrame,
        watermark: Instant | Ints | None,
        *,
        arrival: bool,
    ) -> pl.DataFrame:
        legs, live = self._outlook.legs, self._outlook.conditions
        readings = np.empty((looks.height, 3))
        for part in self._features.in_bulk(looks, past, watermark, at="as_of"):
            some, shifts = looks[part.places], np.zeros((len(part.places), len(legs.typical)))
            if live and (known := part.rows[:, LIVE] > 0).any():
                hashes = live.keys.of(part.orders.parts[known])
                journeys = self._journeys(part.recent, events)
                shifts[known] = live.shifts(legs, journeys, part.as_of[known], hashes)
            theirs = events.join(some, on="order_id", how="semi")
            readings[part.places] = self._read(
                some, theirs, part.orders, part.rows, shifts, arrival
            )
        return _frame(looks, readings, arrival)

    def snapshots(
        self, past: pl.DataFrame, as_of: Sequence[Instant], events: pl.DataFrame
    ) -> list[Snapshot]:
        """Checkout's conditions, and with them those of the legs."""
        legs, live = self._outlook.legs, self._outlook.conditions
        if live is None:
            return self._features.snapshots(past, as_of)
        recent = self._features.recent(past.sort("ordered_at"), np.array(as_of, np.int64))
        journeys = self._journeys(recent, events)
        return self._features.snapshots(
            recent, as_of, lambda moments: live.tables(legs, journeys, moments)
        )

    def _journeys(self, frame: pl.DataFrame, events: pl.DataFrame) -> Journeys:
        legs, live = self._outlook.legs, self._outlook.conditions
        assert live
        orders, line = self._features.encode(frame), Timeline.of(frame)
        happened = legs.happened(frame, events.join(frame, on="order_id", how="semi"))
        return Journeys(
            line, Spans.of(line, happened), legs.usual(orders), live.keys.of(orders.parts)
        )

    def _read(
        self,
        frame: pl.DataFrame,
        events: pl.DataFrame,
        orders: Encoded,
        rows: Rows,
        shifts: Floats,
        arrival: bool,
    ) -> Floats:
        legs, ordered_at = self._outlook.legs, frame["ordered_at"].to_numpy()
        elapsed = np.maximum(frame["as_of"].to_numpy() - ordered_at, 0).astype(float)
        heard = frame["events_through"].cast(pl.Float64).to_numpy() - ordered_at
        fresh = (heard >= elapsed - skew(legs.typical[0])) & bool(legs.names)
        happened = legs.happened(frame, events)
        looks = Looks(
            ordered_at=ordered_at,
            window=orders.window,
            elapsed=elapsed,
            happened=np.where(happened <= elapsed[:, None], happened, np.inf),
            quiet_until=np.where(fresh, heard.clip(0, elapsed), np.nan),
            usual=legs.usual(orders),
            shifts=shifts,
            checkout=self._classifier.log_odds(rows),
            checkout_rows=rows,
        )
        return self._outlook.read(looks, arrival=arrival)


def _frame(looks: pl.DataFrame, readings: Floats, arrival: bool) -> pl.DataFrame:
    columns = [pl.Series("late_probability", readings[:, 0])]
    if arrival:
        ordered_at: Ints = looks["ordered_at"].to_numpy()
        for name, elapsed in zip(("expected_at", "expected_by"), readings.T[1:], strict=True):
            times = pl.Series(name, ordered_at + np.rint(np.nan_to_num(elapsed)).astype(np.int64))
            unknown = np.flatnonzero(np.isnan(elapsed))
            columns.append(times.scatter(unknown, None) if len(unknown) else times)
    return pl.DataFrame(columns)
