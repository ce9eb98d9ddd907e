"""Creating the database, or bringing it up to this release, at every start."""

import logging
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from app.errors import BadInput
from app.store.engine.database import Database
from app.store.engine.failures import Locked

log = logging.getLogger(__name__)

# Alembic takes a third of a second to import, so it is left alone when there is nothing to do.
HEAD = "0009"
_VERSION_TABLE = "latecall_version"


def upgrade(database: Database) -> None:
    """It waits for as long as another process holds the lock, as one that is migrating does."""
    while revision(database) != HEAD:
        try:
            return _migrate(database)
        except Locked:
            log.warning("Waiting for another process to let go of the database.")
    return None


def revision(database: Database) -> str | None:
    """None where latecall has never run."""
    if database.is_missing:
        return None
    with database.read() as connection:
        return _revision(connection)


def _migrate(database: Database) -> None:
    from alembic import command, config, util

    settings = config.Config()
    scripts = str(Path(__file__).parents[1] / "migrations")
    settings.set_main_option("script_location", scripts.replace("%", "%%"))
    with database.write(may_be_slow=True) as connection:
        if _revision(connection) is None:
            # A database that is not in Unicode fails here, and not at some customer's name.
            connection.execute(text("SELECT :sample"), {"sample": "Nguyễn 東京"})
        settings.attributes.update(connection=connection, version_table=_version_table(connection))
        try:
            command.upgrade(settings, "head")
        except util.CommandError:
            raise BadInput(
                f"The database is at revision {_revision(connection)}, which this release does not "
                "know. Install the newer latecall that wrote it, or restore a backup."
            ) from None


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(table := _version_table(connection)):
        return None
    return connection.execute(text(f"SELECT version_num FROM {table}")).scalar_one_or_none()


def _version_table(connection: Connection) -> str:
    """Another application in the same database may own a table with Alembic's default name.

    Release 0.1.0 used that name. Its databases keep it, so that it still refuses a newer one.
    """
    has = inspect(connection).has_table
    is_from_first_release = has("activations") and has("alert_events") and not has(_VERSION_TABLE)
    return "alembic_version" if is_from_first_release else _VERSION_TABLE
