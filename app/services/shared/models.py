"""An installation's models. Ours are in the database, and the folder is this machine's copy.

A user's own pipeline runs code when it is loaded, so it is only ever read from the folder. Whoever
can write to the database must not be able to run code on the servers.
"""

import io
import shutil
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl

from app.errors import ModelRefused, NotFound, Unavailable
from app.ml.registry import folder as layout
from app.ml.registry.folder import HISTORY, MANIFEST, PIPELINE, ModelFolder
from app.ml.registry.manifest import Manifest
from app.store import stored_files
from app.store.engine.database import Database

if TYPE_CHECKING:
    from app.ml.registry.model import Model

_IN_DATABASE = "models/"


class Models:
    def __init__(self, folder: ModelFolder, database: Database) -> None:
        self.folder = folder
        self._database = database
        self.load: Callable[[str], Model] = lru_cache(maxsize=4)(self.load_afresh)

    def versions(self) -> list[str]:
        folders = stored_files.folders_with(self._database, MANIFEST)
        shared = (folder.removeprefix(_IN_DATABASE) for folder in folders)
        return sorted({*self.folder.versions(), *filter(layout.is_version, shared)})

    def manifest(self, version: str) -> Manifest:
        self._copy_here(version)
        return self.folder.manifest(version)

    def check(self, version: str) -> Manifest:
        """Raises if the model's files are damaged. It is quick, because nothing is loaded."""
        self._copy_here(version)
        return self.folder.checked(version)[0]

    def load_afresh(self, version: str) -> "Model":
        self._copy_here(version)
        return self.folder.load_afresh(version)

    def history(self, version: str) -> pl.DataFrame | None:
        """The orders of the file that the model was trained on, if it has kept them."""
        if self.folder.has(version, HISTORY):
            return layout.read_history(version, self.folder.read(version, HISTORY))
        kept = self._fetch(version, HISTORY)
        return layout.read_history(version, kept) if kept else None

    def save(
        self,
        manifest: Manifest,
        pipeline: Any,
        sample: pl.DataFrame,
        history: pl.DataFrame | None = None,
    ) -> Manifest:
        saved = self.folder.save(manifest, pipeline, sample, history)
        self.share(saved.version, with_history=True)
        return saved

    def share(self, version: str, *, with_history: bool = False) -> None:
        """Puts one of our own models into the database, unless it is there already."""
        if is_shared(self._database, version) or self.check(version).inputs is not None:
            return
        # The manifest comes last, because other machines take it as the sign of a whole model.
        for name in (HISTORY, PIPELINE, MANIFEST) if with_history else (PIPELINE, MANIFEST):
            if self.folder.has(version, name):
                content = io.BytesIO(self.folder.read(version, name))
                stored_files.put(self._database, _IN_DATABASE + version, name, content)

    def forget_history(self, version: str) -> None:
        """Once its orders are stored as history, the database needs no second copy of them."""
        stored_files.remove(self._database, _IN_DATABASE + version, HISTORY)

    def remove(self, version: str) -> None:
        """From the database and from this machine. Other machines keep their copies."""
        if version not in self.versions():
            raise NotFound(f"There is no model {version!r}. `latecall models list` shows them.")
        stored_files.remove(self._database, _IN_DATABASE + version, MANIFEST)
        stored_files.remove(self._database, _IN_DATABASE + version)
        if self.folder.has(version):
            shutil.rmtree(self.folder.path / version)

    def _copy_here(self, version: str) -> None:
        if self.folder.has(version):
            return
        manifest = layout.is_version(version) and self._fetch(version, MANIFEST)
        if not manifest:
            raise NotFound(
                f"There is no model {version!r} in the database or in {self.folder.path}. A "
                "pipeline of your own runs code, so it is kept only in the folder: copy it to "
                "every machine. `latecall models list` shows the models."
            )
        if layout.read_manifest(version, manifest).inputs is not None:
            raise ModelRefused(
                f"Model {version} is a pipeline that runs code, so it is never taken from the "
                f"database. If you trust it, copy its folder into {self.folder.path}."
            )
        try:
            self.folder.write(
                version, {MANIFEST: manifest, PIPELINE: self._fetch(version, PIPELINE)}
            )
        except Unavailable as error:
            raise ModelRefused(error.detail) from None

    def _fetch(self, version: str, name: str) -> bytes:
        """Empty if the database does not have it."""
        content = io.BytesIO()
        is_whole = stored_files.copy(self._database, _IN_DATABASE + version, name, content)
        return content.getvalue() if is_whole else b""


def is_shared(database: Database, version: str) -> bool:
    return _IN_DATABASE + version in stored_files.folders_with(database, MANIFEST)
