import polars as pl
import pytest

from app.demo import simulation
from tests.support import orders
from tests.support.installations import Business


@pytest.fixture(scope="session")
def events_model(made_once, history_file):
    """A model that has learnt from the events `packed` and `picked_up`."""

    def train(folder):
        events = simulation.events_of(orders.recent_orders(21, ending_days_ago=10))
        events.with_columns(pl.col("at").cast(pl.Datetime("us", "UTC"))).write_parquet(
            folder / "events.parquet"
        )
        Business(folder).run("train", history_file, "--events", folder / "events.parquet")

    [manifest] = made_once("events-trainer", train).glob("models/*/manifest.json")
    return manifest.parent
