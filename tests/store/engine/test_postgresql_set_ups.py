"""PostgreSQL as administrators really set it up."""

from concurrent.futures import ThreadPoolExecutor
from secrets import token_hex

import psycopg
import pytest

from app.errors import BadInput, Unavailable
from app.store import state
from app.store.engine import libpq
from app.store.engine.database import Database
from tests.support.installations import Business, free_port

CREATE_KEY = ("keys", "create", "--role=ops", "--name=Nguyễn")


@pytest.fixture
def url(postgresql_server):
    return postgresql_server.new_database()


def as_administrator(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def test_a_writer_sees_the_one_before_whatever_the_default_isolation(url, tmp_path):
    name = url.rpartition("/")[2]
    as_administrator(url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    [(before,)] = Business(tmp_path, url).sql("SELECT revision FROM state")

    def count_up(database):
        for _ in range(20):
            with database.write() as connection:
                seen, _ = state.revision(connection)
                state.change(connection, revision=seen + 1)

    with ThreadPoolExecutor() as pool:
        list(pool.map(count_up, [Database(url) for _ in range(3)]))
    assert Business(tmp_path, url).sql("SELECT revision FROM state") == [(before + 60,)]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://latecall@127.0.0.1:{closed},127.0.0.1:{port}/{name}",
        "postgres:///{name}?host={sockets}&port={port}&user=latecall",
        "postgresql://latecall@{escaped}:{port}/{name}",
        "postgresql://latecall@127.0.0.1:{port}?dbname={name}&options=-c%20work_mem%3D8MB",
        "postgresql+psycopg://latecall:a/b%@127.0.0.1:{port}/{name}?connect_timeout=9",
    ],
)
def test_any_url_that_libpq_takes_serves_and_backs_up(form, url, postgresql_server, tmp_path):
    sockets, name = str(postgresql_server.folder), url.rpartition("/")[2]
    places = {"closed": free_port(), "port": postgresql_server.port, "sockets": sockets}
    business = Business(
        tmp_path, form.format(name=name, escaped=sockets.replace("/", "%2F"), **places)
    )
    business.run(*CREATE_KEY)
    business.run("backup", "out")
    assert b"alert_events" in (tmp_path / "out" / "latecall.dump").read_bytes()
    assert Business(tmp_path, url).sql("SELECT name FROM keys") == [("Nguyễn",)]


@pytest.mark.parametrize(
    ("written", "meant"), [("a/b+c=", "a/b+c="), ("5%", "5%"), ("p%40ss", "p@ss")]
)
def test_a_password_is_read_whether_or_not_it_was_escaped(written, meant):
    assert libpq.parameters(f"postgresql://me:{written}@db/shop", 3)["password"] == meant


def test_of_several_hosts_one_that_is_read_only_is_passed_over(url, postgresql_server):
    name, host = url.rpartition("/")[2], f"127.0.0.1:{postgresql_server.port}"
    as_administrator(url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    several = Database(url.replace(host, f"{host},{host}"))
    with pytest.raises(Unavailable, match="read-only"), several.read():
        pass


def test_a_bad_url_is_refused_without_its_password():
    with pytest.raises(BadInput, match="LATECALL_DATABASE_URL") as refusal:
        Database("postgresql://me:secret@[::1/shop")
    assert "secret" not in refusal.value.detail


@pytest.mark.parametrize(
    "remedy", ["GRANT ALL ON SCHEMA public TO ROLE", "CREATE SCHEMA AUTHORIZATION ROLE"]
)
def test_a_role_that_may_not_create_tables_is_told_what_cures_it(url, tmp_path, remedy):
    role = f"shop_{token_hex(4)}"
    as_administrator(url, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    business = Business(tmp_path, url.replace("latecall@", f"{role}@"))
    assert remedy in business.run(*CREATE_KEY, status=1).stderr
    as_administrator(url, remedy.replace("ROLE", role))
    business.run(*CREATE_KEY)


def encoded_as(encoding, url, tmp_path):
    name = f"encoded_{token_hex(4)}"
    as_administrator(
        url, f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0"
    )
    return Business(tmp_path, f"{url.rpartition('/')[0]}/{name}")


def test_a_sql_ascii_database_keeps_any_text(url, tmp_path):
    (business := encoded_as("SQL_ASCII", url, tmp_path)).run(*CREATE_KEY)
    assert "Nguyễn" in business.run("keys", "list").stdout


def test_a_database_that_cannot_keep_every_name_is_refused_at_the_start(url, tmp_path):
    assert "UTF8" in encoded_as("LATIN1", url, tmp_path).run("keys", "list", status=1).stderr


def test_another_applications_table_with_one_of_our_names_is_named(url, tmp_path):
    as_administrator(url, "CREATE TABLE orders (id int)")
    said = Business(tmp_path, url).run(*CREATE_KEY, status=1).stderr
    assert '"orders" already exists' in said
    assert "of its own" in said
