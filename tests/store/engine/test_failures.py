"""Only a failure that may pass by itself asks the caller to try again."""

from secrets import token_hex

import pytest
from sqlalchemy import exc

from tests.support.installations import Business


def test_a_statement_that_can_never_work_is_not_a_passing_failure(new_business):
    business = new_business()
    with pytest.raises(exc.DBAPIError):
        business.sql("SELECT * FROM no_such_table")
    business.database.require_writable()


def test_a_value_too_long_for_an_index_is_not_a_passing_failure(postgresql_server, tmp_path):
    business = Business(tmp_path, postgresql_server.new_database())
    with pytest.raises(exc.OperationalError, match="index row"):
        business.sql("INSERT INTO orders (order_id) VALUES (:id)", id=token_hex(4000))


def test_a_missing_folder_is_named_and_nobody_is_told_to_wait(tmp_path):
    business = Business(tmp_path, f"sqlite:///{tmp_path}/missing/latecall.db")
    said = business.run("keys", "create", "--role=ops", "--name=a", status=1).stderr
    assert "must exist" in said
    assert "Try again" not in said
