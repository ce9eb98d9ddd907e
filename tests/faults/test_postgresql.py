"""A PostgreSQL that falls silent, a replica that freezes, and a pooler in between."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psycopg
import pytest

from app.errors import Unavailable
from app.store.engine import database, postgresql
from app.store.engine.database import Database
from app.store.engine.failures import Locked
from tests.support.installations import Business, eventually
from tests.support.orders import risky
from tests.support.relays import pgbouncer, pgbouncer_program, relay
from tests.support.traffic import Traffic
from tests.support.wire import problem


@pytest.fixture
def url(postgresql_server):
    return postgresql_server.new_database()


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(postgresql, "WRITE_SECONDS", 2)
    monkeypatch.setattr(postgresql, "READ_SECONDS", 1)


def through(port, url, postgresql_server):
    return url.replace(f":{postgresql_server.port}/", f":{port}/")


@pytest.mark.parametrize("frozen_in", ["before COPY", "before COMMIT"])
def test_a_replica_that_freezes_loses_the_write_lock_and_stores_nothing(
    url, short_waits, frozen_in
):
    """To the server, a client that sends nothing more is the same as a frozen process."""
    frozen, other = Database(url), Database(url)
    with frozen.write() as connection:
        connection.exec_driver_sql("CREATE TABLE numbers (n int)")

    def other_can_write():
        with suppress(Locked), other.write():
            return True

    def freeze():
        with pytest.raises(Locked):
            other.require_writable()
        eventually(other_can_write)

    def write_and_freeze():
        with frozen.write() as connection:
            if frozen_in == "before COPY":
                freeze()
            with connection.connection.cursor().copy("COPY numbers FROM STDIN") as copy:
                copy.write_row([1])
            freeze()

    with pytest.raises(Unavailable):
        write_and_freeze()
    with frozen.write() as connection:
        assert connection.exec_driver_sql("SELECT * FROM numbers").all() == []


STOPS_DURING_COPY = """
import os, signal, sys
from app.store.engine import postgresql
from app.store.engine.database import Database

postgresql.WRITE_SECONDS = 2
with Database(sys.argv[1]).write() as connection:
    with connection.connection.cursor().copy("COPY numbers FROM STDIN") as copy:
        copy.write_row([1])
        os.kill(os.getpid(), signal.SIGSTOP)
"""


def test_a_process_stopped_during_copy_loses_the_write_lock_and_fails_when_it_goes_on(
    url, short_waits
):
    other = Database(url)
    with other.write() as connection:
        connection.exec_driver_sql("CREATE TABLE numbers (n int)")

    def other_writes():
        with suppress(Locked), other.write() as connection:
            return connection.exec_driver_sql("INSERT INTO numbers VALUES (2)")

    command = [sys.executable, "-c", STOPS_DURING_COPY, url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as frozen:
        try:
            assert os.WIFSTOPPED(os.waitpid(frozen.pid, os.WUNTRACED)[1])
            assert not other_writes()
            eventually(other_writes)
            frozen.send_signal(signal.SIGCONT)
            assert "app.errors.Unavailable" in frozen.communicate(timeout=30)[1]
        finally:
            frozen.kill()
    with other.read() as connection:
        assert connection.exec_driver_sql("SELECT * FROM numbers").all() == [(2,)]


def test_only_a_migration_may_hold_the_write_lock_for_a_long_statement(url, short_waits):
    slow = "SELECT pg_sleep(2.2)"
    with pytest.raises(Unavailable, match="statement timeout"), Database(url).write() as connection:
        connection.exec_driver_sql(slow)
    with Database(url).write(may_be_slow=True) as connection:
        assert connection.exec_driver_sql(slow).rowcount == 1


@pytest.mark.parametrize("use", [Database.read, Database.write])
def test_a_silence_in_the_middle_of_a_use_ends_it(url, postgresql_server, short_waits, use):
    with relay(postgresql_server.port) as (port, flowing):
        silenced = Database(through(port, url, postgresql_server))

        def fall_silent():
            with use(silenced) as connection:
                flowing.clear()
                connection.exec_driver_sql("SELECT 1")

        with pytest.raises(Unavailable, match="no answer within"):
            fall_silent()
        flowing.set()
        with use(silenced) as connection:
            assert connection.exec_driver_sql("SELECT 1").scalar() == 1


def test_a_silent_database_is_a_503_and_health_says_so(
    url, postgresql_server, tmp_path, model_folder
):
    with relay(postgresql_server.port) as (port, flowing):
        business = Business(tmp_path, through(port, url, postgresql_server))
        with business.adopt(model_folder).serve() as server:
            api, order = server.ops, risky()
            assert api.post("/predict", json=risky()).is_success
            flowing.clear()
            assert problem(api.post("/predict", json=order)) == "storage-unavailable"
            assert problem(api.get("/health/ready")) == "storage-unavailable"
            assert "latecall_database_up 0" in api.get("/metrics").text
            flowing.set()
            eventually(lambda: api.get("/health/ready").is_success)
            assert api.post("/predict", json=order).json()["alert"] is True
    assert "Traceback" not in server.log()


def test_the_service_works_behind_pgbouncer_and_leaves_its_sessions_as_they_were(
    url, postgresql_server, tmp_path, model_folder, require
):
    require(pgbouncer_program(), "PgBouncer")
    with pgbouncer(postgresql_server) as port:
        business = Business(tmp_path, through(port, url, postgresql_server))
        with business.adopt(model_folder).serve() as server, Traffic(server) as traffic:
            # The driver would prepare a statement at its sixth use.
            for _ in range(8):
                traffic.flows()
            assert server.ops.get("/report").is_success
            assert "PostgreSQL itself" in business.run("backup", "out", status=2).stderr
            traffic.audit()
        assert traffic.refusals == []
        with psycopg.connect(business.database_url, autocommit=True) as another_client:
            limits = {another_client.execute("SHOW lock_timeout").fetchone() for _ in range(5)}
    assert limits == {("0",)}
