"""What every kind of model can be asked. The defaults suit one that knows only checkout."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from app.domain.reasons import Reason
from app.domain.times import Instant
from app.ml.data.plain import Floats, Ints, Rows
from app.ml.features.conditions import ConditionsPlan
from app.ml.features.encoding import Orders
from app.ml.features.rows import Features
from app.ml.features.snapshot import Snapshot


class Scorer(Protocol):
    plan: ConditionsPlan | None = None
    """None if the model uses no live conditions."""
    features: Features | None = None
    """None unless latecall trained the model."""
    event_names: Sequence[str] = ()
    """The events that the model uses. It ignores all others."""
    can_look_again: bool = False
    """If false, an outlook learns nothing from the time that has passed, and has no times."""

    def score(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> tuple[Floats, Rows]:
        """Probabilities of shape (orders,), and the features of shape (orders, n) for `reasons`."""

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | Ints | None
    ) -> Floats:
        """What checkout would have answered, if outcomes had come promptly up to `watermark`.

        That is one time, or one for each order.
        """

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        """The one to three things that raised this order's risk most."""

    def snapshots(
        self, past: pl.DataFrame, as_of: Sequence[Instant], events: pl.DataFrame | None = None
    ) -> list[Snapshot]:
        """Each from the orders placed shortly before it, and their outcomes and events by then."""
        return [Snapshot.unknown() for _ in as_of]

    def suggest(
        self, orders: Orders, snapshots: Sequence[Snapshot | None], threshold: float | Floats
    ) -> list[Instant | None]:
        """Each order's earliest promise with a probability under `threshold`, if there is one."""
        return [None] * len(snapshots)

    def outlook(
        self,
        looks: pl.DataFrame,
        events: pl.DataFrame,
        snapshots: Sequence[Snapshot | None],
        *,
        arrival: bool,
    ) -> pl.DataFrame:
        """For each look, `late_probability`, and with `arrival` `expected_at` and `expected_by`.

        A look is an order (`order_id`, `ordered_at`, `promised_at` and the model's fields), a time
        `as_of` at which it is known to be open, and the events' watermark `events_through`, which
        may be null. Its snapshot is the one at `plan.as_of(as_of, watermark)`.
        """
        return _without_times(self.score(looks.to_dict(as_series=False), snapshots)[0], arrival)

    def outlook_frame(
        self,
        looks: pl.DataFrame,
        events: pl.DataFrame,
        past: pl.DataFrame,
        watermark: Instant | Ints | None,
        *,
        arrival: bool,
    ) -> pl.DataFrame:
        """What `outlook` would have answered. Nothing after a look's `as_of` affects it."""
        return _without_times(self.score_frame(looks, past, watermark), arrival)


def _without_times(probabilities: Floats, arrival: bool) -> pl.DataFrame:
    frame, unknown = pl.DataFrame({"late_probability": probabilities}), pl.lit(None, pl.Int64)
    return frame.with_columns(expected_at=unknown, expected_by=unknown) if arrival else frame
