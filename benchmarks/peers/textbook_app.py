"""FastAPI as tutorials have it: a joblib pipeline, a DataFrame and `predict_proba`."""

from collections.abc import Sequence

import joblib

from benchmarks.peers.frame import to_frame
from benchmarks.peers.order import Order
from benchmarks.peers.routes import create_app

pipeline = joblib.load("pipeline.joblib")


def score(orders: Sequence[Order]) -> list[float]:
    return pipeline.predict_proba(to_frame(orders))[:, 1].tolist()


app = create_app(score)
