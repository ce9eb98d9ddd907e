"""The uploaded files of a training: keeping them, and finding out what their columns are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from app.errors import BadInput, NotFound, TooLarge
from app.files.cells import as_text
from app.files.table import Table
from app.ml.reading.column_guess import guess_event_columns, guess_history_columns
from app.services.models import trainings
from app.services.models.trainings import File, Kind, Preview, Training
from app.services.shared import remembered
from app.services.shared.bodies import Upload, UploadOptions, validated
from app.services.shared.installation import Installation
from app.store import stored_files
from app.store.engine.database import Database

_GUESSES = {"history": guess_history_columns, "events": guess_event_columns}
_FIRST_ROWS = 5
_LONGEST_CELL = 60


def keep(database: Database, files: Mapping[Kind, tuple[str, BinaryIO]], *, by: str) -> Training:
    """A new draft with these files, each given with its name.

    The next request may go to another replica, so the files wait in the database.
    """
    named = {kind: File(name=name) for kind, (name, _) in files.items()}
    trainings.create(database, training := Training(created_by=by, files=named))
    for kind, (_, content) in files.items():
        stored_files.put(database, training.folder, kind, content)
    return training


def look_inside(installation: Installation, training_id: str) -> None:
    """Gives each file a preview and a guess, or a question. A file that is no table is deleted."""
    database = installation.database
    training = trainings.get(database, training_id)
    for kind, file in training.files.items():
        if file.preview is None:
            try:
                with as_upload(database, training, kind) as upload:
                    looked_at = _look_inside(installation, upload, kind, file)
            except (BadInput, TooLarge):
                trainings.discard(database, training)
                raise
            with trainings.changing(database, training_id) as latest:
                latest.files[kind] = looked_at


@contextmanager
def as_upload(database: Database, training: Training, kind: Kind) -> Iterator[Upload]:
    file = training.files[kind]
    with TemporaryDirectory(prefix="latecall-") as folder:
        path = Path(folder, kind)
        with path.open("wb") as copy:
            if not stored_files.copy(database, training.folder, kind, copy):
                raise NotFound(trainings.GONE)
        yield Upload(path, file.name, file.options)


def _look_inside(installation: Installation, upload: Upload, kind: Kind, file: File) -> File:
    try:
        table, known = remembered.open_table(installation, upload)
    except BadInput as error:
        if "question" not in error.extras:
            raise
        return file.model_copy(update={"problem": error.problem()})
    answers = file.options.model_dump(exclude_defaults=True)
    choices = known or remembered.Remembered()
    if not choices.is_confirmed:
        guess = _GUESSES[kind](table)
        headers = {ours: table.header(name) for ours, name in guess.items()}
        guessed = [f"{ours}={header}" for ours, header in headers.items() if header]
        # Of two headers for one name the later wins, so an earlier answer replaces a guess.
        answers["column"] = [*guessed, *choices.options.column]
    return File(
        name=file.name,
        options=validated(UploadOptions, dict(choices.options) | answers),
        drop=choices.drop,
        preview=_preview(table),
        is_remembered=known is not None,
    )


def _preview(table: Table) -> Preview:
    by_header = {table.header(name): name for name in reversed(table.names)}
    headers = remembered.headers_of(table)
    cells = (as_text(table.column(by_header[header]).head(_FIRST_ROWS)) for header in headers)
    # A workbook's times come with six zeros after the seconds.
    columns = [text.str.replace(r"(:\d\d)\.0+\b", "$1").str.head(_LONGEST_CELL) for text in cells]
    return Preview(
        rows=len(table), headers=headers, first_rows=list(map(list, zip(*columns, strict=True)))
    )
