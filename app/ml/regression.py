"""Two penalised regressions that scikit-learn does not offer in the form needed here."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from app.ml.plain import Floats, Rows

_SLICE = 16_384


def ridge(dense: Rows, one_hot: sparse.csr_array, target: Floats, penalty: float) -> Floats:
    """Weights of the dense columns, then the one-hot ones.

    Group sizes span orders of magnitude, so unpreconditioned solvers take ten times as long.
    """
    split = dense.shape[1]

    def back(values: Floats) -> Floats:
        return np.concatenate([values.astype(np.float32) @ dense, one_hot.T @ values])

    def normal(weights: Floats) -> Floats:
        fitted = dense @ weights[:split].astype(np.float32) + one_hot @ weights[split:]
        return back(fitted) + penalty * weights

    diagonal = np.concatenate([np.einsum("ij,ij->j", dense, dense), one_hot.sum(axis=0)]) + penalty
    system = LinearOperator((len(diagonal),) * 2, normal, dtype=float)
    scaling = sparse.diags_array(1 / diagonal)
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
