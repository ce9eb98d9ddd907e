"""Backing up an installation while it serves."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from app.errors import BadInput
from app.services.installation import Installation
from app.store.backup import copy_into


def back_up(site: Installation, out: Path) -> None:
    """`out` becomes a folder with the database and the models, whole or not at all."""
    if out.exists():
        raise BadInput(f"{out} exists. Name a new folder, so that no backup is overwritten.")
    with TemporaryDirectory(prefix=".partial-", dir=out.absolute().parent) as scratch:
        copy = Path(scratch, "backup")
        copy.mkdir(mode=0o700)
        # The database first: every model that it names is then sure to be in the folder.
        copy_into(site.database, copy)
        for version in site.models.versions():
            shutil.copytree(site.models.path / version, copy / "models" / version)
        copy.rename(out)
