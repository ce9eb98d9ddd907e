"""latecall, not SQLite, decides when the write-ahead log is copied back."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

ADD = "INSERT INTO orders (order_id) VALUES (:id)"


def test_the_log_stays_short_under_many_small_writes(business):
    for number in range(500):
        business.sql(ADD, id=str(number))
    # Never copied back, it would have three pages or more for each write: 3 MB.
    assert (business.folder / "latecall.db-wal").stat().st_size < 2**20


@pytest.mark.parametrize("erasing", [False, True])
def test_nobody_can_write_while_the_log_is_copied_back(business, erasing):
    could_write = []

    def on_statement(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(business.folder / "latecall.db", timeout=0)) as other:
                try:
                    could_write.append(bool(other.execute("BEGIN IMMEDIATE")))
                except sqlite3.OperationalError:
                    could_write.append(False)

    def watch(connection, _):
        connection.set_trace_callback(on_statement)

    event.listen(Engine, "connect", watch)
    try:
        for number in range(1 if erasing else 130):
            business.sql(ADD, id=str(number))
        if erasing:
            business.database.forget_old_pages()
    finally:
        event.remove(Engine, "connect", watch)
    assert set(could_write) == {False}
    assert business.sql("PRAGMA wal_autocheckpoint") == [(0,)]


def test_every_connection_asks_macos_for_a_real_flush(business):
    for use in (business.database.read, business.database.write):
        with use() as connection:
            assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
