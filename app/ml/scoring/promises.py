"""The earliest promise that an order can be trusted to keep."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from app.domain.times import DAY, MINUTE, Instant, day_end, local_day
from app.ml.data.plain import Floats, Ints, Mask
from app.ml.features.encoding import Encoder, Orders
from app.ml.features.rows import Features
from app.ml.features.snapshot import Snapshot
from app.ml.scoring.classifier import Classifier


def earliest(
    features: Features,
    classifier: Classifier,
    orders: Orders,
    snapshots: Sequence[Snapshot | None],
    threshold: float | Floats,
) -> list[Instant | None]:
    """Found by bisection: a later promise never raises the probability."""
    durations, encoder = features.durations, features.encoder
    if durations is None:
        return [None] * len(snapshots)
    rows = features.rows(encoded := encoder.encode(orders), snapshots)
    effects = features.baseline.predict(encoded)
    ordered_at = np.asarray(orders["ordered_at"], np.int64)

    def is_safe(choice: Ints) -> Mask:
        window = _promises(encoder, ordered_at, choice) - ordered_at
        features.set_promise(rows, replace(encoded, window=window.astype(float)), effects)
        return classifier.probabilities(rows) < threshold

    last = int(durations.longest_promise // (DAY if encoder.date_promises else MINUTE)) + 1
    low, high = np.zeros(len(rows), np.int64), np.full(len(rows), last)
    # A model that trusts even a promise of no time at all has learnt nothing about promises.
    possible = is_safe(high) & (encoder.date_promises | ~is_safe(low))
    while (low < high).any():
        middle = (low + high) // 2
        safe = is_safe(middle)
        low, high = np.where(safe, low, np.minimum(middle + 1, high)), np.where(safe, middle, high)
    found = _promises(encoder, ordered_at, high).tolist()
    return [promise if sure else None for promise, sure in zip(found, possible, strict=True)]


def _promises(encoder: Encoder, ordered_at: Ints, choice: Ints) -> Ints:
    """The promises that could be made, counted from the first one after the order."""
    if not encoder.date_promises:
        return (ordered_at // MINUTE + 1 + choice) * MINUTE
    zone = encoder.timezone
    pairs = zip(ordered_at.tolist(), choice.tolist(), strict=True)
    return np.array(
        [day_end(local_day(at, zone) + timedelta(n), zone) for at, n in pairs], np.int64
    )
