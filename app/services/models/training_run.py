"""Running a training from the console, in a process of its own.

The server that started it stores its progress. The training process does not, because at its low
priority it could hold the write lock for long, and checkout would have to wait.
"""

import logging
from contextlib import ExitStack, suppress
from ctypes import c_double
from multiprocessing.process import BaseProcess
from multiprocessing.sharedctypes import RawValue
from threading import Thread
from typing import Any

from app.domain import times
from app.errors import LatecallError, NotFound, Unavailable
from app.files.events import read_events
from app.services.models import training_files, trainings
from app.services.models.trainings import Kind, Training
from app.services.shared import remembered, workers
from app.services.shared.installation import Installation
from app.store.engine.database import Database

log = logging.getLogger(__name__)

STORED_ORDERS = "stored orders"
FAILED = "The training failed. The server's log has the cause."

_SIGN_OF_LIFE_EVERY = 10 * times.SECOND
_SHARE_BEFORE_LEARNING, _SHARE_OF_LEARNING = 0.1, 0.8


def start(installation: Installation, training_id: str) -> None:
    if training := trainings.begin_run(installation.database, training_id):
        share = RawValue(c_double, 0)
        process = workers.start_alone(installation.settings, _run, training, share)
        following = (installation.database, training, process, share)
        Thread(target=_follow, args=following, name="training", daemon=True).start()


def _follow(database: Database, started: Training, process: BaseProcess, share: c_double) -> None:
    """Returns once the run has ended, has died, or has been stopped from any replica."""
    latest = started
    with suppress(NotFound):
        while latest.run == started.run:
            process.join(1)
            with suppress(Unavailable):
                is_quiet = latest.heard_at < times.now() - _SIGN_OF_LIFE_EVERY
                if not process.is_alive():
                    trainings.end_run(database, started, problem={"detail": trainings.INTERRUPTED})
                elif is_quiet or share.value != latest.share:
                    trainings.note_progress(database, started, share.value)
                latest = trainings.get(database, started.id)
    process.kill()
    process.join()
    if latest.state == "done" and started.files:
        trainings.delete_files(database, started.folder)


def _run(installation: Installation, training: Training, share: c_double) -> None:
    """Ends with a result, or with a draft that says what is wrong."""
    work = _Work(installation, training, share)
    try:
        results = work.results()
        for file in training.files.values():
            assert file.preview
            remembered.remember(installation, file.preview.headers, file)
    except LatecallError as error:
        if work.reading:
            training.files[work.reading].problem = error.problem()
        results = {"files": training.files} if work.reading else {"problem": error.problem()}
    except Exception:
        log.exception("training failed")
        results = {"problem": {"detail": FAILED}}
    else:
        results |= {"state": "done", "files": {}}
    with suppress(NotFound):
        trainings.end_run(installation.database, training, **results)


class _Work:
    def __init__(self, installation: Installation, training: Training, share: c_double) -> None:
        self._installation, self._training, self._share = installation, training, share
        self.reading: Kind | None = None
        """The file that a refusal would be about."""

    def results(self) -> dict[str, Any]:
        # Imported here, so that a serving process never loads the libraries that training needs.
        from app.services.models import train
        from app.services.outcomes.importing import import_file

        installation, training = self._installation, self._training
        with ExitStack() as copies:
            orders, events = (
                copies.enter_context(
                    training_files.as_upload(installation.database, training, kind)
                )
                if kind in training.files
                else None
                for kind in ("history", "events")
            )
            # The events are read once by themselves, so that a question is asked of the right file.
            if events:
                self.reading = "events"
                read_events(events.table(installation.policy.timezone))
            self.reading = "history" if orders else None
            drop = training.files["history"].drop if orders else ()
            if orders and training.only_import:
                imported = import_file(installation, orders, events, drop=drop)
                counts = imported.model_dump(include={"new", "known", "events"})
                return {"imported": counts, "notes": imported.warnings}
            history = train.read(
                installation, orders, events=events, drop=drop, until=training.until
            )
        self.reading = None
        source = training.files["history"].name if orders else STORED_ORDERS
        trained = train.train(installation, history, source=source, progress=self._progress)
        return {"model_version": trained.manifest.version, "notes": trained.warnings}

    def _progress(self, stage: str, share: float) -> None:
        self._share.value = _SHARE_BEFORE_LEARNING + _SHARE_OF_LEARNING * share
