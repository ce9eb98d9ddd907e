"""A training that was started in the console. It lives in the database, so any replica can show it.

It is a `draft` while its files wait for answers, then `running`, then `done`. A run that fails or
is cut short makes it a draft again, with a problem to show.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from secrets import token_hex
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain import times
from app.domain.times import Instant
from app.errors import Conflict, NotFound
from app.ml.registry.manifest import Manifest
from app.services.shared.installation import Installation
from app.services.shared.remembered import Remembered
from app.store import periods, stored_files
from app.store import trainings as stored
from app.store.engine.database import Database

Kind: TypeAlias = Literal["history", "events"]
Problem: TypeAlias = dict[str, Any]

KEPT_FOR = 24 * times.HOUR
MOST_UNFINISHED = 5
_UPLOADS = "uploads/"
_SILENT_FOR_TOO_LONG = times.MINUTE

GONE = "This upload was discarded, or was deleted after a day. Start again."
TOO_MANY = "Too many uploads are waiting. Finish or discard one of them first."
BUSY = "Another training is running. Start this one when it has finished."
INTERRUPTED = (
    "The training was stopped before it finished, by a restart or by lack of memory. "
    "Start it again."
)


class Preview(BaseModel):
    rows: int
    headers: list[str]
    first_rows: list[list[str | None]]


class File(Remembered):
    name: str
    preview: Preview | None = None
    """None until the file can be opened, which may need an answer first."""
    is_remembered: bool = False
    problem: Problem | None = None


class Training(BaseModel):
    id: str = Field(default_factory=lambda: token_hex(8))
    created_at: Instant = Field(default_factory=times.now)
    created_by: str
    state: Literal["draft", "running", "done"] = "draft"
    files: dict[Kind, File] = {}
    """With none, it learns from the stored orders."""
    until: str | None = None
    only_import: bool = False
    problem: Problem | None = None
    run: str = ""
    """Names the run that is under way, so that an earlier one that is still alive is stopped."""
    heard_at: Instant = 0
    share: float = 0
    """Of the work that is done. It is 0 until the files have been read."""
    model_version: str | None = None
    imported: dict[str, int] = {}
    notes: list[str] = []

    @property
    def folder(self) -> str:
        return _UPLOADS + self.id


def create(database: Database, training: Training) -> None:
    with database.write() as connection:
        if len(stored.unfinished(connection)) >= MOST_UNFINISHED:
            raise Conflict(TOO_MANY)
        _put(connection, training)


def get(database: Database, training_id: str) -> Training:
    with database.read() as connection:
        return _read(stored.find(connection, training_id))


def unfinished(database: Database) -> list[Training]:
    with database.read() as connection:
        return list(map(_read, stored.unfinished(connection)))


def first_day_held_back(installation: Installation, active: Manifest | None) -> date | None:
    """The day before which to learn, so that later orders are left to compare the models on.

    That leaves a week of orders whose promises have passed, but at most half of the orders' days
    since the active model's training. None if there are too few such days.
    """
    if active is None or active.last_order_at is None:
        return None
    with installation.database.read() as connection:
        latest = periods.start_of_last(connection, 0)
    wanted = 7 * times.DAY + (active.usual_window or 0)
    held_back = min(wanted, (latest - active.last_order_at) // 2)
    if held_back < times.DAY:
        return None
    return times.local_day(latest - held_back, installation.policy.timezone)


def has_stored_orders(database: Database) -> bool:
    with database.read() as connection:
        return periods.start_of_last(connection, 0) > 0


def notes_on(database: Database, version: str) -> list[str]:
    """What reading its files and judging it gave, if the model was trained in the console."""
    with database.read() as connection:
        document = stored.of_model(connection, version)
    return _read(document).notes if document else []


@contextmanager
def changing(database: Database, training_id: str) -> Iterator[Training]:
    """Changes to the training are stored when the block ends. It holds the write lock meanwhile."""
    with database.write() as connection:
        training = _read(stored.find(connection, training_id))
        yield training
        _put(connection, training)


def begin_run(database: Database, training_id: str) -> Training | None:
    """None if it has already been started, as by a second click."""
    with database.write() as connection:
        training = _read(stored.find(connection, training_id))
        if training.state != "draft":
            return None
        if any(_read(other).state == "running" for other in stored.unfinished(connection)):
            raise Conflict(BUSY)
        training.state, training.run, training.heard_at = "running", token_hex(8), times.now()
        training.share, training.problem = 0, None
        for file in training.files.values():
            file.problem = None
        _put(connection, training)
    return training


def note_progress(database: Database, started: Training, share: float) -> None:
    _change_run(database, started, state="running", share=share, heard_at=times.now())


def end_run(database: Database, started: Training, **values: Any) -> None:
    """The training is a draft again, unless `values` say otherwise."""
    _change_run(database, started, **{"state": "draft", "run": ""} | values)


def stop_run(database: Database, training_id: str) -> None:
    with changing(database, training_id) as training:
        if training.state == "running":
            training.state, training.run = "draft", ""


def discard(database: Database, training: Training) -> None:
    with database.write() as connection:
        stored.remove(connection, training.id)
    delete_files(database, training.folder)


def delete_files(database: Database, folder: str) -> None:
    stored_files.remove(database, folder)
    database.forget_old_pages()


def discard_abandoned(database: Database) -> None:
    """Old drafts, and any files that a stopped process has left without a draft."""
    # The folders are listed first, because a new draft is stored before its files are.
    left_over = {name for name in stored_files.folders(database) if name.startswith(_UPLOADS)}
    for training in unfinished(database):
        left_over.discard(training.folder)
        if training.state == "draft" and training.created_at < times.now() - KEPT_FOR:
            discard(database, training)
    for folder in left_over:
        delete_files(database, folder)


def _change_run(database: Database, started: Training, **values: Any) -> None:
    """A run that has ended, or has been stopped or replaced, changes nothing."""
    with changing(database, started.id) as training:
        if training.run == started.run:
            for name, value in ({"problem": None} | values).items():
                setattr(training, name, value)


def _read(document: str | None) -> Training:
    if document is None:
        raise NotFound(GONE)
    training = Training.model_validate_json(document)
    if training.state == "running" and training.heard_at < times.now() - _SILENT_FOR_TOO_LONG:
        training.state, training.problem = "draft", {"detail": INTERRUPTED}
    return training


def _put(connection: Connection, training: Training) -> None:
    stored.put(connection, dict(training), training.model_dump_json())
