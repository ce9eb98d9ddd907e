"""One simulated month and the model trained on it, which many tests share."""

from datetime import date

import pytest

from app.demo.simulation import as_history, simulate
from app.domain.costs import Costs
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.fitting import fit


@pytest.fixture(scope="session")
def month():
    return as_history(simulate(date(2026, 3, 1), 30))


@pytest.fixture(scope="session")
def fitted(month):
    return fit(month, Costs())


@pytest.fixture(scope="session")
def scorer(fitted):
    return TrainedScorer(fitted.pipeline)
