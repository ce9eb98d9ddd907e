from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from app.store.engine import upgrade
from app.store.engine.database import Database
from app.store.tables.base import metadata

SCRIPTS = Path(upgrade.__file__).parents[1] / "migrations"
# Alembic's own comparison passes over checks, and over indexes' conditions and expressions.
INDEXES = {
    "sqlite": "SELECT tbl_name, sql FROM sqlite_master WHERE type = 'index'",
    "postgresql": "SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'",
}


def schema(database):
    """As the database itself describes it."""
    with database.read() as connection:
        found = inspect(connection)
        indexes = connection.exec_driver_sql(INDEXES[connection.dialect.name]).all()
        return {
            table: {
                "columns": sorted(map(str, found.get_columns(table))),
                "key": found.get_pk_constraint(table),
                "checks": sorted(map(str, found.get_check_constraints(table))),
                "indexes": sorted(str(index) for owner, index in indexes if owner == table),
            }
            for table in found.get_table_names()
            if table != "latecall_version"
        }


def test_the_migrations_give_exactly_the_declared_tables(new_business):
    declared = Database(new_business().database_url)
    with declared.write() as connection:
        metadata.create_all(connection)
    migrated = schema(new_business().database)
    assert set(migrated) == set(metadata.tables)
    assert migrated == schema(declared)


def test_head_is_the_last_migration():
    scripts = ScriptDirectory(SCRIPTS)
    assert scripts.get_heads() == [upgrade.HEAD]


def test_a_database_from_a_newer_release_is_refused_and_left_alone(new_business):
    business = new_business()
    business.sql("UPDATE latecall_version SET version_num = '9999'")
    said = business.run("keys", "create", "--role=ops", "--name=a", status=2).stderr
    assert "revision 9999" in said
    assert "newer latecall" in said
    assert business.sql("SELECT version_num FROM latecall_version") == [("9999",)]
    assert business.sql("SELECT * FROM keys") == []


def test_another_applications_alembic_table_is_neither_read_nor_changed(new_business):
    business = new_business()
    with Database(business.database_url).write() as connection:
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num text)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('0001')")
    business.run("keys", "create", "--role=ops", "--name=a")
    assert upgrade.revision(business.database) == upgrade.HEAD
    assert business.sql("SELECT * FROM alembic_version") == [("0001",)]


def test_a_database_of_the_first_release_keeps_its_revision_where_that_release_looks(new_business):
    business, settings = new_business(), Config()
    settings.set_main_option("script_location", str(SCRIPTS))
    with Database(business.database_url).write() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "0001")
    business.run("keys", "create", "--role=ops", "--name=a")
    assert business.sql("SELECT * FROM alembic_version") == [(upgrade.HEAD,)]
