"""Fits the logistic baseline in a form that checkout can score without scikit-learn."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from app.ml.data.plain import Floats
from app.ml.features.encoding import Encoded, Encoder, Keys
from app.ml.features.textbook import Textbook
from app.ml.training.logistic_baseline import FEWEST_OF_A_CATEGORY


def fit_textbook(encoder: Encoder, orders: Encoded, late: Floats) -> Textbook:
    """`late` has shape (orders,), and may hold shares."""
    whole = [[place] for place, part in enumerate(encoder.text_parts) if part.length is None]
    keys = Keys(members=[[], *whole], part_count=len(encoder.parts))
    hashes = keys.of(orders.parts)
    values, first, codes, counts = np.unique(
        hashes.ravel(), return_index=True, return_inverse=True, return_counts=True
    )
    # Each key's rare values share one column, which new values then use too.
    key, rare = first % hashes.shape[1], len(values) + np.arange(hashes.shape[1])
    column = np.where(counts >= FEWEST_OF_A_CATEGORY, np.arange(len(values)), rare[key])
    starts = np.arange(len(late) + 1) * hashes.shape[1]
    one_hot = sparse.csr_array(
        (np.ones(len(codes)), column[codes], starts), (len(late), rare[-1] + 1)
    )

    numbers = np.column_stack([orders.numbers, orders.window])
    centre, scale = numbers.mean(axis=0), numbers.std(axis=0)
    scale[scale <= 1e-9 * np.abs(centre)] = np.inf
    design = sparse.hstack([(numbers - centre) / scale, one_hot], "csr")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=200).fit(
            sparse.vstack([design, design]), np.repeat([1, 0], len(late)), np.append(late, 1 - late)
        )
    slopes, effects = np.split(model.coef_[0], [len(scale)])
    slopes /= scale
    slopes[-1] = min(slopes[-1], 0)
    return Textbook(
        keys=keys,
        hashes=values,
        effects=np.append(effects[column] - effects[rare[key]], 0),
        slopes=slopes[:-1],
        window_slope=slopes[-1],
        intercept=model.intercept_[0] + effects[rare].sum() - slopes @ centre,
    )
