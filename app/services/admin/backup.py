"""Backing up an installation while it serves."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from app.errors import BadInput
from app.files.durable import rename_durably
from app.ml.registry.folder import ModelFolder
from app.services.shared.models import is_shared
from app.settings import Settings
from app.store import state
from app.store.engine.database import Database
from app.store.engine.upgrade import HEAD, revision


def back_up(settings: Settings, out: Path) -> None:
    """`out` becomes a folder with the database and the models, whole or not at all.

    It does not open the installation, as that would migrate what is meant to be kept as it is.
    """
    database, models = Database(settings.database_url), ModelFolder(settings.models_dir)
    if out.exists():
        raise BadInput(f"{out} exists. Name a new folder, so that no backup is overwritten.")
    _refuse_wrong_places(database, models)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out.absolute().parent) as scratch:
        copy = Path(scratch, "backup")
        copy.mkdir(mode=0o700)
        # The database first: every model that it names is then sure to be in the folder.
        database.copy_into(copy)
        (copy / "models").mkdir()
        for version in models.versions():
            shutil.copytree(models.path / version, copy / "models" / version)
        rename_durably(copy, out)


def _refuse_wrong_places(database: Database, models: ModelFolder) -> None:
    """A nightly job in the wrong folder must fail, and not keep years of empty backups."""
    if revision(database) is None:
        raise BadInput(f"{database.name} holds no latecall. Set LATECALL_DATABASE_URL.")
    with database.read() as connection:
        active = state.active_model(connection)
    # A database that this release has not yet migrated holds no models.
    is_current = revision(database) == HEAD
    if active and not (models.has(active) or (is_current and is_shared(database, active))):
        raise BadInput(f"{models.path} lacks the active model, {active}. Set LATECALL_MODELS_DIR.")
