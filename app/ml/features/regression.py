"""Two penalised regressions that scikit-learn does not offer in the form needed here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from app.ml.data.plain import Floats, Mask, Rows

_SLICE = 16_384


@dataclass(frozen=True)
class Design:
    """Dense columns, then one-hot ones."""

    dense: Rows
    one_hot: sparse.csr_array

    def __getitem__(self, rows: Mask) -> "Design":
        return Design(self.dense[rows], self.one_hot[rows])

    def times(self, weights: Floats) -> Floats:
        split = self.dense.shape[1]
        dense = self.dense @ weights[:split].astype(np.float32)
        return np.asarray(dense + self.one_hot @ weights[split:])

    def information(self, sample_weight: Floats) -> Floats:
        """Each column's sum of squares, with each row counted `sample_weight` times."""
        dense = np.einsum("n,nf,nf->f", sample_weight.astype(np.float32), self.dense, self.dense)
        return np.concatenate([dense, self.one_hot.T @ sample_weight])

    def ridge(self, target: Floats, sample_weight: Floats, penalty: Floats) -> Floats:
        """Group sizes span orders of magnitude, so the solver needs its preconditioner."""

        def back(values: Floats) -> Floats:
            values = values * sample_weight
            return np.concatenate([values.astype(np.float32) @ self.dense, self.one_hot.T @ values])

        shape = len(penalty), len(penalty)
        system = LinearOperator(shape, lambda w: back(self.times(w)) + penalty * w, dtype=float)
        scaling = sparse.diags_array(1 / (self.information(sample_weight) + penalty))
        weights: Floats = cg(system, back(target), M=scaling, rtol=2e-3, maxiter=40)[0]
        return weights


def logistic(
    design: NDArray[np.floating], *, y_true: Floats, penalty: Floats, offset: Floats
) -> tuple[Floats, Floats]:
    """Weights and their precision matrix. Labels may be shares; each column has its own penalty."""
    weights = np.zeros(design.shape[1])

    def log_odds(weights: Floats) -> Floats:
        return np.asarray(design @ weights.astype(design.dtype) + offset)

    def loss(weights: Floats) -> float:
        score = log_odds(weights)
        return float((np.logaddexp(0, score) - y_true * score).sum() + penalty @ weights**2 / 2)

    for _ in range(25):
        fitted = expit(log_odds(weights))
        spread = np.sqrt(fitted * (1 - fitted)).astype(design.dtype)
        precision = np.diag(penalty)
        for start in range(0, len(design), _SLICE):
            scaled = design[start : start + _SLICE] * spread[start : start + _SLICE, None]
            precision += scaled.T @ scaled
        gradient = (y_true - fitted).astype(design.dtype) @ design - penalty * weights
        step = np.linalg.solve(precision, gradient)
        if gradient @ step < 0.05:
            return weights + step, precision
        before = loss(weights)
        while loss(weights + step) > before and np.abs(step).max() > 1e-6:
            step /= 2
        weights = weights + step
    return weights, precision
