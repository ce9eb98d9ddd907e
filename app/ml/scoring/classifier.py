"""From a feature row to a probability: a logistic model, corrected by a few trees."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from app.ml.data.plain import Floats, Plain, Rows
from app.ml.features.rows import LIVE
from app.ml.scoring.trees import Trees

_TREES = 40
BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.2,
    "num_leaves": 12,
    "min_data_in_leaf": 200,
    "lambda_l2": 50,
    "min_gain_to_split": 4,
    "feature_fraction": 0.7,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


class Head(Plain):
    weights: Floats
    intercept: float
    trees: str | None = None
    """LightGBM's text model. Its inputs are the row, then the logistic model's log odds."""

    def log_odds(self, rows: Rows) -> Floats:
        rows = rows[:, : len(self.weights)]
        linear: Floats = np.einsum("nf,f->n", rows.astype(float), self.weights) + self.intercept
        if self.trees is None:
            return linear
        inputs = np.concatenate([rows, linear[:, None]], axis=1, dtype=np.float32)
        linear += self._trees.log_odds(inputs)
        return linear

    def boosted(
        self,
        rows: Rows,
        *,
        y_true: Floats,
        rising: list[int],
        unused: list[int],
        trees: int = _TREES,
        settings: dict[str, float] | None = None,
    ) -> "Head":
        """This model with trees on top, which never lower the risk as a `rising` column grows."""
        import lightgbm

        linear = self.log_odds(rows)
        inputs = np.concatenate([rows, linear[:, None]], axis=1, dtype=np.float32)
        inputs[:, unused] = 0
        monotone = np.zeros(inputs.shape[1], int)
        monotone[[*rising, -1]] = 1
        booster = lightgbm.train(
            BOOSTING | (settings or {}) | {"monotone_constraints": monotone.tolist()},
            lightgbm.Dataset(inputs, y_true, init_score=linear),
            trees,
        )
        return Head(weights=self.weights, intercept=self.intercept, trees=booster.model_to_string())

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees or "")


class Classifier(Plain):
    """Orders with unknown conditions have a head of their own, which never saw any."""

    blind: Head
    live: Head | None = None
    textbook_share: float = 0
    """The weight of the log odds in the row's `textbook_column`. The head has the rest."""
    textbook_column: int = 0

    def probabilities(self, rows: Rows) -> Floats:
        probabilities: Floats = expit(self.log_odds(rows))
        return probabilities

    def log_odds(self, rows: Rows) -> Floats:
        own = self._of_heads(rows)
        if not self.textbook_share:
            return own
        return own + self.textbook_share * (rows[:, self.textbook_column] - own)

    def _of_heads(self, rows: Rows) -> Floats:
        if not len(rows):
            return np.empty(0)
        live = np.count_nonzero(rows[:, LIVE])
        if self.live is None or not live:
            return self.blind.log_odds(rows)
        if live == len(rows):
            return self.live.log_odds(rows)
        log_odds, known = np.empty(len(rows)), rows[:, LIVE] > 0
        log_odds[known] = self.live.log_odds(rows[known])
        log_odds[~known] = self.blind.log_odds(rows[~known])
        return log_odds
