import pytest
from sqlalchemy import exc

from app.store.engine.pools import KeptConnection, pool


@pytest.fixture
def kept(tmp_path):
    engine = pool(f"sqlite:///{tmp_path}/test.db", size=1, most=1, patience=0)
    yield (kept := KeptConnection(engine, patience=0))
    kept.dispose()


def test_a_kept_connection_has_one_user_at_a_time(kept):
    with kept.connect() as first, pytest.raises(exc.TimeoutError), kept.connect():
        pass
    with kept.connect() as second:
        assert second is first


def test_what_a_failed_user_wrote_does_not_reach_the_next(kept):
    def fail_half_way():
        with kept.connect() as connection:
            connection.exec_driver_sql("CREATE TABLE t (n)")
            connection.commit()
            connection.exec_driver_sql("INSERT INTO t VALUES (1)")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail_half_way()
    with kept.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM t").scalar() == 0
