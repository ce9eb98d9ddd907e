"""Creating the database, or bringing it up to this release, at every start."""

import logging
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from app.errors import BadInput
from app.store.engine.database import Database, Locked

log = logging.getLogger(__name__)

# Alembic takes a third of a second to import, so it is left alone when there is nothing to do.
HEAD = "0002"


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
    with database.write() as connection:
        settings.attributes["connection"] = connection
        try:
            command.upgrade(settings, "head")
        except util.CommandError:
            raise BadInput(
                f"The database is at revision {_revision(connection)}, which this release does not "
                "know. Install the newer latecall that wrote it, or restore a backup."
            ) from None


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one_or_none()
