"""BentoML with adaptive batching."""

import gc
from pathlib import Path
from typing import Any

import bentoml

from benchmarks.peers.booster import Booster
from benchmarks.peers.order import Order, decisions


@bentoml.service(
    workers=1,
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
    monitoring={"enabled": False},
    tracing={"sample_rate": 0.0},
)
class Late:
    def __init__(self) -> None:
        self._score = Booster(Path.cwd())
        gc.freeze()

    @bentoml.api(batchable=True, max_batch_size=128)
    async def predict(self, orders: list[Order]) -> list[dict[str, Any]]:
        return decisions(orders, self._score(orders))
