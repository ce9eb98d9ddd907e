import os

# As the command does, and before NumPy loads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import orders, postgresql
from tests.support.installations import Business

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public order histories are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def require():
    """A machine with only Python skips what needs another program. CI must have them all."""

    def require(found, program):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
        return found

    return require


@pytest.fixture(scope="session")
def postgresql_server(require):
    require(postgresql.programs(), "PostgreSQL")
    server = postgresql.PostgreSQL()
    yield server
    server.remove()


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_business(request, tmp_path_factory):
    """Makes empty installations. A test that uses this runs on both databases."""
    server = request.param == "postgresql" and request.getfixturevalue("postgresql_server")
    return lambda: Business(tmp_path_factory.mktemp("business"), server and server.new_database())


@pytest.fixture
def business(tmp_path):
    """An empty installation on SQLite."""
    return Business(tmp_path)


@pytest.fixture(scope="session")
def history_file(tmp_path_factory):
    """Three simulated weeks, which ended ten days ago."""
    path = tmp_path_factory.mktemp("history") / "history.parquet"
    return orders.as_file(orders.recent_orders(21, ending_days_ago=10), path)


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, history_file):
    trainer = Business(tmp_path_factory.mktemp("trainer"))
    return trainer.folder / "models" / trainer.json("train", history_file)["model_version"]


@pytest.fixture(scope="session")
def shared_server(new_business, model_folder):
    with new_business().adopt(model_folder).serve() as server:
        yield server


@pytest.fixture
def server(shared_server):
    """A server with an active model, the default policy and no live orders, on each database."""
    sql = shared_server.business.sql
    for table in ("alerts", "alert_events", "outbox", "webhooks", "refusals"):
        sql(f"DELETE FROM {table}")
    sql("DELETE FROM orders WHERE known_through IS NULL")
    sql("DELETE FROM policies WHERE version > 1")
    sql("UPDATE state SET watermark = NULL, watermark_stride = NULL, latest_outcome = NULL")
    sql("UPDATE state SET health = 'ok', revision = revision + 1")
    shared_server.ops.get("/policy")
    return shared_server


@pytest.fixture
def api(server):
    """A client of that server, with an ops key."""
    return server.ops
