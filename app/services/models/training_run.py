"""Running a training from the console, in a process of its own."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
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
_SECONDS_BETWEEN_REPORTS = 1
_SHARE_OF_READING = 0.1


def start(installation: Installation, training_id: str) -> None:
    if name := trainings.begin_run(installation.database, training_id):
        workers.start_alone(installation.settings, run, training_id, name)


def run(installation: Installation, training_id: str, name: str) -> None:
    """Ends with a model, or with a draft that says what is wrong."""
    database = installation.database
    this = _Run(database, training_id, name)
    try:
        with this.reporting():
            results = _work(installation, training := trainings.get(database, training_id), this)
            for file in training.files.values():
                assert file.preview
                remembered.remember(installation, file.preview.headers, file)
    except LatecallError as error:
        this.fail(error.problem())
    except Exception:
        log.exception("training failed")
        this.fail({"detail": FAILED})
    else:
        # A run that was stopped at the last moment leaves its files for the next one.
        if this.store(state="done", files={}, **results):
            trainings.delete_files(database, training.folder)


def _work(installation: Installation, training: Training, this: "_Run") -> dict[str, Any]:
    # Imported here, so that a serving process never loads the libraries that training needs.
    from app.services.models import train
    from app.services.outcomes.importing import import_file

    with ExitStack() as copies:
        uploads = {
            kind: copies.enter_context(
                training_files.as_upload(installation.database, training, kind)
            )
            for kind in training.files
        }
        orders, events = uploads.get("history"), uploads.get("events")
        # The events are read once by themselves, so that a question is asked of the right file.
        if events:
            this.reading = "events"
            read_events(events.table(installation.policy.timezone))
        this.reading = "history" if orders else None
        drop = training.files["history"].drop if orders else ()
        if orders and training.only_import:
            this.stage = "storing"
            imported = import_file(installation, orders, events, drop=drop)
            counts = imported.model_dump(include={"orders", "new", "known", "events"})
            return {"imported": counts, "notes": imported.warnings}
        history = train.read(installation, orders, events=events, drop=drop, until=training.until)
    this.reading, this.stage = None, "learning"
    source = training.files["history"].name if orders else STORED_ORDERS
    trained = train.train(installation, history, source=source, progress=this.progress)
    return {"model_version": trained.manifest.version, "notes": trained.warnings}


class _Run:
    """One run's view of its training. It changes nothing once it has been stopped or replaced."""

    def __init__(self, database: Database, training_id: str, name: str) -> None:
        self._database, self._id, self._name = database, training_id, name
        self.reading: Kind | None = None
        self.stage = "reading"
        self._share = 0.0

    def progress(self, stage: str, share: float) -> None:
        self._share = _SHARE_OF_READING + (0.95 - _SHARE_OF_READING) * share

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Meanwhile a thread stores the progress, which also shows that this process is alive."""
        finished = Event()

        def report() -> None:
            while not finished.wait(_SECONDS_BETWEEN_REPORTS):
                with suppress(Unavailable):
                    if not self.store(state="running", stage=self.stage, share=self._share):
                        # Training cannot be interrupted from another thread in any other way.
                        os._exit(0)

        (thread := Thread(target=report, daemon=True)).start()
        try:
            yield
        finally:
            finished.set()
            thread.join()

    def store(self, **values: Any) -> bool:
        """False if this run is no longer wanted."""
        with suppress(NotFound), trainings.changing(self._database, self._id) as training:
            if is_wanted := training.run == self._name:
                for name, value in ({"problem": None, "heard_at": times.now()} | values).items():
                    setattr(training, name, value)
            return is_wanted
        return False

    def fail(self, problem: dict[str, Any]) -> None:
        with suppress(NotFound), trainings.changing(self._database, self._id) as training:
            if training.run == self._name:
                training.state = "draft"
                (training.files[self.reading] if self.reading else training).problem = problem
