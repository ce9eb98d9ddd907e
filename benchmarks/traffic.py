"""Simulated customers at checkout."""

import polars as pl

from app.client.replay import orders_of
from app.demo import simulation
from app.domain import times
from benchmarks import stored_orders, wrk
from benchmarks.figures import expect
from benchmarks.servers import Server

DISTINCT_ORDERS = 7000


def check_out(server: Server, key: str, *, connections: int, seconds: int) -> wrk.Result:
    """Fresh orders at /predict, as fast as they are answered."""
    past = stored_orders.simulated(DISTINCT_ORDERS, days=7, seed=3)
    placed_now = past.with_columns(pl.col("promised_at") - pl.col("ordered_at") + times.now())
    orders = [
        order | {"order_id": wrk.FRESH_ID, "ordered_at": wrk.NOW}
        for order in orders_of(placed_now, simulation.FIELDS)
    ]
    result = wrk.post(
        f"{server.url}/predict", orders, connections=connections, seconds=seconds, key=key
    )
    expect(result.acknowledged and not result.bad, f"Not every order got its score: {result}")
    return result
