"""The models folder: one subfolder a version, written whole and checked when it is loaded."""

import io
import re
import shutil
import time
from contextlib import suppress
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from app.domain.times import SECOND, Instant, to_datetime
from app.errors import ModelRefused, NotFound, Unavailable
from app.files.durable import rename_durably
from app.ml.registry import unpickling
from app.ml.registry.manifest import Manifest, Probe

if TYPE_CHECKING:
    from app.ml.registry.model import Model

MANIFEST, PIPELINE, HISTORY = "manifest.json", "pipeline.joblib", "history.parquet"

_VERSION = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_LIBRARIES = ("latecall", "scikit-learn", "lightgbm", "numpy", "joblib")
_PROBES = 20
_ABANDONED_AFTER_SECONDS = 24 * 3600


class ModelFolder:
    """The scoring code is imported only to save or load a model, so other commands start sooner."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def versions(self) -> list[str]:
        folders = self.path.iterdir() if self.path.is_dir() else ()
        return sorted(f.name for f in folders if f.is_dir() and is_version(f.name))

    def has(self, version: str, name: str = "") -> bool:
        """The version's folder, or the file of that name in it."""
        return is_version(version) and (self.path / version / name).exists()

    def manifest(self, version: str) -> Manifest:
        return read_manifest(version, self.read(version, MANIFEST))

    def checked(self, version: str) -> tuple[Manifest, bytes]:
        """The manifest and the pickled pipeline, if they belong together. Nothing is unpickled."""
        manifest, pickled = self.manifest(version), self.read(version, PIPELINE)
        if sha256(pickled).hexdigest() != manifest.sha256:
            raise _refused(version, f"its {PIPELINE} does not match the manifest's SHA-256")
        return manifest, pickled

    def load_afresh(self, version: str) -> "Model":
        manifest, pickled = self.checked(version)
        from app.ml.registry.model import Model

        try:
            unpickle = unpickling.anything if manifest.inputs else unpickling.ours
            model = Model(manifest, pipeline := unpickle(pickled))
            orders = [probe.order for probe in manifest.probes]
            scores = np.column_stack([model.score_alone(orders), model.look_alone(orders)])
        except Exception as error:
            why = f"it does not work here ({error}); it was saved with {manifest.libraries}"
            raise _refused(version, why) from error
        saved = np.array([[probe.probability, *probe.outlook] for probe in manifest.probes])
        if scores.shape != saved.shape or not np.allclose(scores, saved, atol=1e-5):
            why = f"it no longer gives the scores that it gave with {manifest.libraries}"
            raise _refused(version, why)
        if manifest.inputs and not manifest.inputs.types:
            from app.ml.registry.own_inputs import with_truth_values

            # Only now, because the probes were scored before this correction existed.
            return Model(with_truth_values(manifest, pipeline), pipeline)
        return model

    def save(
        self,
        manifest: Manifest,
        pipeline: Any,
        sample: pl.DataFrame,
        history: pl.DataFrame | None = None,
    ) -> Manifest:
        import joblib

        from app.ml.registry.model import Model

        names = ["ordered_at", "promised_at", *(field.name for field in manifest.fields)]
        spread = sample.select(names).gather_every(max(sample.height // _PROBES, 1)).head(_PROBES)
        orders = spread.with_columns(pl.col("ordered_at").fill_null(manifest.created_at)).to_dicts()
        model = Model(manifest, pipeline)
        scores, outlooks = model.score_alone(orders), model.look_alone(orders).tolist()
        joblib.dump(pipeline, pickled := io.BytesIO())
        manifest = manifest.model_copy(
            update={
                "version": _version_at(manifest.created_at),
                "libraries": {name: metadata.version(name) for name in _LIBRARIES},
                "sha256": sha256(pickled.getvalue()).hexdigest(),
                "probes": [
                    Probe(order=order, probability=score, outlook=outlook)
                    for order, score, outlook in zip(orders, scores, outlooks, strict=True)
                ],
            }
        )
        files = {
            PIPELINE: pickled.getvalue(),
            MANIFEST: manifest.model_dump_json(indent=1).encode(),
        }
        if history is not None:
            history.write_parquet(kept := io.BytesIO())
            files[HISTORY] = kept.getvalue()
        self.write(manifest.version, files)
        return manifest

    def read(self, version: str, name: str) -> bytes:
        if not self.has(version):
            raise NotFound(f"There is no model {version!r}. `latecall models list` shows them.")
        try:
            return (self.path / version / name).read_bytes()
        except OSError as error:
            raise _refused(version, f"its {name} cannot be read ({error.strerror})") from None

    def write(self, version: str, files: dict[str, bytes]) -> None:
        """Under a hidden name until it is complete, so that no process ever sees half a model."""
        partial = self.path / f".partial-{version}-{token_hex(4)}"
        try:
            partial.mkdir(parents=True)
            for name, content in files.items():
                (partial / name).write_bytes(content)
            rename_durably(partial, self.path / version)
        except OSError as error:
            shutil.rmtree(partial, ignore_errors=True)
            if self.has(version):
                # Another process has just made the same copy.
                return
            raise Unavailable(f"Cannot write the model to {self.path}: {error.strerror}.") from None
        for abandoned in self.path.glob(".partial-*"):
            with suppress(OSError):
                if abandoned.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(abandoned)


def is_version(text: str) -> bool:
    """Only such a name is safe as the name of a folder."""
    return _VERSION.fullmatch(text) is not None


def read_manifest(version: str, content: bytes) -> Manifest:
    try:
        return Manifest.model_validate_json(content).model_copy(update={"version": version})
    except ValidationError:
        why = f"its {MANIFEST} is damaged, or was written by a newer latecall"
        raise _refused(version, why) from None


def read_history(version: str, content: bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(content)
    except pl.exceptions.PolarsError:
        raise _refused(version, f"its {HISTORY} is damaged") from None


def _version_at(instant: Instant) -> str:
    """The ending is the fraction of the second, so that versions always sort by age."""
    return f"{to_datetime(instant):%Y%m%d-%H%M%S}-{instant % SECOND * 0x10000 // SECOND:04x}"


def _refused(version: str, why: str) -> ModelRefused:
    return ModelRefused(
        f"Model {version} cannot be used: {why}. Restore its folder, or activate another model. "
        "If latecall trained it, deleting the folder brings a new copy from the database."
    )
