import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.installations import Business, eventually
from tests.support.orders import at, risky
from tests.support.traffic import Traffic
from tests.support.wire import problem


def rides_out(traffic, fault):
    """Returns what the refusals said."""
    traffic.flows()
    traffic.refusals.clear()
    with fault:
        traffic.until(lambda: len(traffic.refusals) >= 3)
        assert traffic.server.ops.get("/health/live").is_success
    traffic.flows()
    assert {one["type"] for one in traffic.refusals} == {"urn:latecall:storage-unavailable"}
    return " ".join(one["detail"] for one in traffic.refusals)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_full_disk_is_a_503_until_there_is_room(disk, database, request, tmp_path, model_folder):
    url = f"sqlite:///{disk.path}/latecall.db"
    if database == "postgresql":
        url = request.getfixturevalue("own_postgresql").new_database(disk.path)
    with Business(tmp_path, url).adopt(model_folder).serve() as server, Traffic(server) as traffic:
        said = rides_out(traffic, disk.full())
        assert "disk is full" in said or "No space left" in said
        traffic.audit()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process, as Linux can")
def test_a_file_that_cannot_grow_is_a_503_until_it_can(business, model_folder):
    @contextmanager
    def limited(pid):
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, usual[1]))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)

    with business.adopt(model_folder).serve() as server, Traffic(server) as traffic:
        rides_out(traffic, limited(server.process.pid))
        traffic.audit()


def test_a_full_scratch_disk_refuses_files_and_spares_checkout(disk, business, model_folder):
    business.env["TMPDIR"] = str(disk.path)
    table = {"file": ("labels.csv", b"y_true,y_pred\n" + b"1,1\n" * 400_000)}
    with business.adopt(model_folder).serve() as server:
        api = server.ops
        calls = [
            lambda: api.post("/evaluate", json={"y_true": [1], "y_pred": [1]}),
            lambda: api.post("/evaluate", files=table),
            *(lambda f=f: api.get(f"/orders?format={f}") for f in ("csv", "xlsx", "parquet")),
        ]
        with disk.full():
            assert api.post("/predict", json=risky()).status_code == 200
            assert [problem(call()) for call in calls] == ["storage-unavailable"] * len(calls)
        assert [call().status_code for call in calls] == [200] * len(calls)
    assert not list(disk.path.iterdir())


def test_a_backup_to_a_full_disk_says_so_and_leaves_nothing(disk, new_business, model_folder):
    business = new_business().adopt(model_folder)
    with disk.full():
        said = business.run("backup", disk.path / "backup", status=1).stderr
    assert "disk is full" in said or "No space left" in said
    assert not list(disk.path.iterdir())


def test_postgresql_may_restart_crash_or_turn_read_only(own_postgresql, tmp_path, model_folder):
    @contextmanager
    def stopped(mode):
        own_postgresql.stop(mode)
        assert problem(server.client().get("/health/ready")) == "storage-unavailable"
        assert "latecall_database_up 0" in server.ops.get("/metrics").text
        yield
        own_postgresql.start()

    @contextmanager
    def read_only():
        """As after a failover. Only a new connection finds the database writable again."""
        own_postgresql.sql(
            f"ALTER DATABASE {name} SET default_transaction_read_only = on",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )
        traffic.until(lambda: any("read-only" in one["detail"] for one in traffic.refusals))
        yield
        own_postgresql.sql(f"ALTER DATABASE {name} RESET default_transaction_read_only")

    business = Business(tmp_path, own_postgresql.new_database()).adopt(model_folder)
    name = business.database.name
    with business.serve() as server, Traffic(server) as traffic:
        for fault in (stopped("fast"), stopped("immediate"), read_only()):
            rides_out(traffic, fault)
        business.database.close()
        traffic.audit()
    assert "Traceback" not in server.log()


def test_a_restart_in_a_quiet_hour_fails_no_later_request(own_postgresql, tmp_path, model_folder):
    with Business(tmp_path, own_postgresql.new_database()).adopt(model_folder).serve() as server:

        def statuses():
            order, api = risky(), server.ops
            outcomes = [{"order_id": order["order_id"], "delivered_at": at(0)}]
            return [
                api.post("/predict", json=order).status_code,
                api.post(
                    "/outcomes", json={"outcomes": outcomes, "complete_through": None}
                ).status_code,
            ]

        assert statuses() == [200, 200]
        own_postgresql.stop()
        eventually(lambda: "cannot be used" in server.log())
        said = server.business.run("keys", "list", status=1, own_process=True).stderr
        assert "The database cannot be used" in said
        own_postgresql.start()
        assert statuses() == [200, 200]


def test_a_locked_database_is_a_503_for_writes_only(server):
    @contextmanager
    def locked():
        with server.business.database.write():
            yield
            assert problem(server.ops.get("/health/ready")) == "storage-unavailable"
            assert "latecall_database_up 0" in server.ops.get("/metrics").text
            assert server.ops.get("/alerts").status_code == 200
            assert server.ops.post("/predict?dry_run=true", json=risky()).status_code == 200

    with Traffic(server) as traffic:
        rides_out(traffic, locked())
        assert server.ops.get("/health/ready").is_success
        traffic.audit()


def test_commands_and_the_server_share_the_database(new_business, model_folder):
    business = new_business().adopt(model_folder)
    twin = model_folder.name + "-twin"
    models = business.folder / "models"
    (models / twin).symlink_to(models / model_folder.name)
    commands = [
        ("models", "activate", twin),
        ("backup", business.folder / "backup"),
        ("keys", "create", "--role=agent", "--name=lan"),
    ]
    with business.serve() as server, Traffic(server) as traffic, ThreadPoolExecutor() as pool:
        traffic.flows()
        list(pool.map(lambda command: business.run(*command), commands))
        traffic.until(lambda: server.ops.get("/health/ready").json()["model_version"] == twin)
        traffic.flows()
        traffic.audit()
    assert traffic.refusals == []


def test_the_log_that_a_long_reader_let_grow_shrinks_again(business, model_folder):
    file = business.folder / "latecall.db"
    log, bulky = Path(f"{file}-wal"), {"note": "x" * 60_000}
    with business.adopt(model_folder).serve() as server:
        with closing(sqlite3.connect(file)) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM orders;")
            for _ in range(4):
                orders = [risky(**bulky) for _ in range(300)]
                server.ops.post("/predict/batch", json={"orders": orders}).raise_for_status()
            assert log.stat().st_size > 64 * 2**20

        def has_shrunk():
            server.ops.post("/predict", json=risky()).raise_for_status()
            return log.stat().st_size <= 32 * 2**20

        eventually(has_shrunk)
