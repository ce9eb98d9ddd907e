import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.ml.scoring.classifier import BOOSTING
from app.ml.scoring.trees import Trees


@given(seed=st.integers(0, 999), leaves=st.integers(2, 16), orders=st.sampled_from([10, 600]))
def test_trees_score_as_lightgbm_does_alone_and_in_a_batch(seed, leaves, orders):
    random = np.random.default_rng(seed)
    # Rounded, so that zeros and equal values fall on the splits. Ten orders allow no split at all.
    rows = random.normal(size=(orders, 4)).round(1).astype(np.float32)
    late = random.random(orders) < 0.5 + 0.4 * np.sin(rows[:, 0] * rows[:, 1])
    settings = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 8, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, late), 9)
    trees = Trees(booster.model_to_string())
    assert trees.log_odds(rows) == pytest.approx(booster.predict(rows, raw_score=True), abs=1e-12)
    assert [trees.log_odds(row[None])[0] for row in rows[:9]] == list(trees.log_odds(rows)[:9])


def test_trees_score_as_lightgbm_does_with_the_settings_of_training():
    random = np.random.default_rng(0)
    rows = random.normal(size=(40_000, 4)).round(1).astype(np.float32)
    rows[:, 3] = 0
    share_late = 0.5 + 0.4 * np.sin(rows[:, 0] + 2 * rows[:, 1]) * np.sign(rows[:, 2] + 1)
    settings = BOOSTING | {"monotone_constraints": [1, 0, 0, 1]}
    data = lightgbm.Dataset(rows, share_late, init_score=rows[:, 0] / 4)
    booster = lightgbm.train(settings, data, 40)
    expected = booster.predict(rows, raw_score=True)
    assert len(np.unique(expected)) > 30
    assert Trees(booster.model_to_string()).log_odds(rows) == pytest.approx(expected, abs=1e-12)
