"""Scores in order, so that the four cells at any threshold are two binary searches."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel


class CalibrationBin(BaseModel):
    orders: int
    predicted: float
    observed: float


class Ranking:
    """Both arrays have shape (n_orders,). An order with a negative score never alerts."""

    def __init__(self, *, y_true: NDArray[np.bool_], y_score: NDArray[np.float64]) -> None:
        self.late = np.sort(y_score[y_true])
        self.on_time = np.sort(y_score[~y_true])

    def alerts_at(
        self, thresholds: NDArray[np.float64]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """True and false positives at each threshold. A score equal to it alerts."""
        return (
            len(self.late) - np.searchsorted(self.late, thresholds),
            len(self.on_time) - np.searchsorted(self.on_time, thresholds),
        )

    def cuts(self) -> NDArray[np.float64]:
        """Every threshold that can be best, in rising order. The last one alerts on nothing.

        Lowering a threshold pays only when it takes in a late order, so these are their scores.
        """
        highest = max(self.late.max(initial=0), self.on_time.max(initial=0))
        return np.append(np.unique(self.late[self.late >= 0]), max(1.0, np.nextafter(highest, 2)))

    def roc_auc(self) -> float | None:
        pairs = len(self.late) * len(self.on_time)
        below = np.searchsorted(self.on_time, self.late, side="left").sum()
        below_or_tied = np.searchsorted(self.on_time, self.late, side="right").sum()
        return float((below + below_or_tied) / 2 / pairs) if pairs else None

    def average_precision(self) -> float | None:
        tp, fp = self.alerts_at(self.late)
        return float(np.mean(tp / (tp + fp))) if len(self.late) else None

    def brier(self) -> float | None:
        orders = len(self.late) + len(self.on_time)
        squares = np.square(1 - self.late).sum() + np.square(self.on_time).sum()
        return float(squares / orders) if orders else None

    def calibration(self) -> list[CalibrationBin]:
        """Predicted and real late rates, in tenths of the range of probabilities."""
        edges = np.arange(1, 10) / 10
        late = np.split(self.late, np.searchsorted(self.late, edges))
        on_time = np.split(self.on_time, np.searchsorted(self.on_time, edges))
        return [
            CalibrationBin(orders=n, predicted=(a.sum() + b.sum()) / n, observed=len(a) / n)
            for a, b in zip(late, on_time, strict=True)
            if (n := len(a) + len(b))
        ]
