"""The steps from what checkout sent to a probability. They store nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from app.domain.orders import Order
from app.domain.policy import Policy
from app.domain.times import Instant
from app.errors import BadInput, LatecallError, TooLarge
from app.ml.data.plain import Rows
from app.ml.features.snapshot import Snapshot
from app.ml.registry.model import Model
from app.services.checkout.intake import Intake


class ScoredOrder(NamedTuple):
    order: Order
    probability: float
    model_version: str
    warnings: list[str]
    features: Rows | None = None
    """The model's inputs at checkout, from which an alert's reasons are worked out."""


@dataclass(frozen=True, eq=False)
class ServingModel:
    """A model with the reader of its orders. They are replaced together."""

    model: Model
    intake: Intake

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model, Intake(model.manifest))

    def read(
        self, sent: Sequence[Any], policy: Policy, now: Instant, *, needs_id: bool = True
    ) -> list[Order | LatecallError]:
        """Each order, or the reason why it is refused."""
        orders: list[Order | LatecallError] = []
        for one in sent:
            try:
                orders.append(self.intake.read(one, policy, now, needs_id=needs_id))
            except (BadInput, TooLarge) as error:
                orders.append(error.with_traceback(None))
        return orders

    def moments(
        self, orders: Sequence[Order | LatecallError], watermark: Instant | None
    ) -> list[Instant | None]:
        """For each order that uses live conditions, the time of its snapshot."""
        placed = [order.ordered_at if type(order) is Order else None for order in orders]
        if not (plan := self.model.plan):
            return [None] * len(placed)
        moment_of = {at: at and plan.as_of(at, watermark) for at in set(placed)}
        return list(map(moment_of.get, placed))

    def score(
        self, orders: Sequence[Order], snapshots: Sequence[Snapshot | None], zone: str
    ) -> list[ScoredOrder | LatecallError]:
        if not orders:
            return []
        columns, warnings = self.intake.columns(orders, zone)
        probabilities, features = self.model.scorer.score(columns, snapshots)
        version = self.model.version
        scored: list[ScoredOrder | LatecallError] = [
            ScoredOrder(order, probability, version, warnings.get(n) or [], row)
            for n, (order, probability, row) in enumerate(
                zip(orders, probabilities.tolist(), features, strict=True)
            )
        ]
        for n in np.flatnonzero(np.isnan(probabilities)):
            scored[n] = BadInput.at("body", "the model's pipeline cannot score these values")
        return scored
