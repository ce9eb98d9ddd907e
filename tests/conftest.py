import os

# As the command does, and before NumPy loads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Otherwise every server, worker and command that the tests start compiles the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import fcntl
import time
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import orders, postgresql
from tests.support.clock import Clock
from tests.support.installations import Business
from tests.support.reset import Reset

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
    with postgresql.PostgreSQL(fsync=False) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def database_kind(request):
    """A test that depends on this runs on both databases."""
    return request.param


@pytest.fixture(scope="session")
def new_business(database_kind, request, tmp_path_factory):
    """Makes empty installations, on each database."""
    server = database_kind == "postgresql" and request.getfixturevalue("postgresql_server")
    return lambda: Business(tmp_path_factory.mktemp("business"), server and server.new_database())


@pytest.fixture
def business(tmp_path):
    """An empty installation on SQLite."""
    return Business(tmp_path)


@pytest.fixture
def clock(tmp_path_factory, monkeypatch):
    """This process follows it at once, and a business's processes after `clock.govern`."""
    clock = Clock(tmp_path_factory.mktemp("clock") / "clock")
    monkeypatch.setattr(time, "time_ns", clock.time_ns)
    return clock


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` gives a folder that `make(folder)` filled once for all workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made_once(name, make):
        folder, done = base / name, base / f"{name}.done"
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                folder.mkdir(exist_ok=True)
                make(folder)
                done.touch()
        return folder

    return made_once


@pytest.fixture(scope="session")
def history_file(made_once):
    """Three simulated weeks, which ended ten days ago."""

    def write(folder):
        orders.as_file(orders.recent_orders(21, ending_days_ago=10), folder / "history.parquet")

    return made_once("history", write) / "history.parquet"


@pytest.fixture(scope="session")
def model_folder(made_once, history_file):
    """A model trained on that history. Tests share it, so they change only copies of it."""
    trainer = made_once("trainer", lambda folder: Business(folder).run("train", history_file))
    [folder] = trainer.glob("models/*/manifest.json")
    return folder.parent


# These two have no parameter, so each is started once, in whatever order the tests come.
@pytest.fixture(scope="session")
def _served_from_sqlite(tmp_path_factory, model_folder):
    with Business(tmp_path_factory.mktemp("shared")).adopt(model_folder).serve() as server:
        yield server, Reset(server)


@pytest.fixture(scope="session")
def _served_from_postgresql(tmp_path_factory, model_folder, postgresql_server):
    business = Business(tmp_path_factory.mktemp("shared"), postgresql_server.new_database())
    with business.adopt(model_folder).serve() as server:
        yield server, Reset(server)


@pytest.fixture
def server(database_kind, request):
    """A server with an active model, the default policy and no live orders, on each database."""
    server, reset = request.getfixturevalue(f"_served_from_{database_kind}")
    reset()
    return server


@pytest.fixture
def sqlite_server(_served_from_sqlite):
    """The same on SQLite alone, for a test in which the database plays no part."""
    server, reset = _served_from_sqlite
    reset()
    return server


@pytest.fixture
def api(server):
    """A client of that server, with an ops key."""
    return server.ops
