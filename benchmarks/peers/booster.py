"""Scoring with LightGBM itself: what MLServer and BentoML serve, and what all peers must match."""

from collections.abc import Sequence
from pathlib import Path

import lightgbm

from benchmarks.peers.order import Encoder, Order


class Booster:
    def __init__(self, folder: Path) -> None:
        self._encode = Encoder(folder)
        self._trees = lightgbm.Booster(model_file=folder / "model.txt")

    def __call__(self, orders: Sequence[Order]) -> list[float]:
        return self._trees.predict(self._encode(orders), num_threads=1).tolist()
