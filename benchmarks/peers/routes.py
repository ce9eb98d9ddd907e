"""The FastAPI application of two peers, which differ only in how they score."""

import gc
from collections.abc import Callable, Sequence

import orjson
from fastapi import FastAPI, Response

from benchmarks.peers.order import Batch, Order, decisions


def create_app(score: Callable[[Sequence[Order]], list[float]]) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    # Scoring on the event loop saves a hop to a thread, which gains nothing on one core.
    @app.post("/predict")
    async def predict(order: Order) -> Response:
        return _json(decisions([order], score([order]))[0])

    @app.post("/predict/batch")
    async def predict_batch(batch: Batch) -> Response:
        return _json({"results": decisions(batch.orders, score(batch.orders))})

    @app.get("/ready")
    async def ready() -> None: ...

    # Full collections over everything imported would otherwise set the 99th percentile.
    gc.freeze()
    return app


def _json(content: object) -> Response:
    """A finished response, so that FastAPI neither validates nor encodes it again."""
    return Response(orjson.dumps(content), media_type="application/json")
