"""An installation that lives through a history quickly, in this process.

Orders are scored in bulk, which gives checkout's probabilities, and then go in their order through
the code that decides and stores them.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from app.domain import times
from app.domain.orders import Order
from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.data.history import History
from app.ml.reading.histories import read_history
from app.services.checkout import deciding
from app.services.checkout.scoring import ScoredOrder
from app.services.models import train, versions
from app.services.outcomes import recording
from app.services.shared.installation import Installation
from app.settings import Settings

DATA = Path(__file__).parents[2] / "shared" / "data"
# Each public history's time zone, and the day from which its orders are live.
PUBLIC = {
    "olist": ("America/Sao_Paulo", "2018-01-01"),
    "flights": ("America/New_York", "2013-07-01"),
}


@dataclass(frozen=True)
class Story:
    history: History
    start: times.Instant
    live: pl.DataFrame
    """The orders from `start` on, each with `y_true` and `y_score`."""
    folder: Path

    @contextmanager
    def installation(self) -> Iterator["Lived"]:
        """A copy of its own, as it stood at `start`."""
        with TemporaryDirectory() as folder:
            shutil.copytree(self.folder, folder, dirs_exist_ok=True)
            yield Lived(self, _open(Path(folder)))


@contextmanager
def story(history: History, start: times.Instant) -> Iterator[Story]:
    with TemporaryDirectory() as folder:
        installation = _open(Path(folder))
        trained = train.train(installation, history.known_at(start), source="benchmark")
        versions.activate(installation, trained.manifest.version, by="benchmark")
        installation = installation.refreshed()
        installation.database.close()
        live = history.frame.with_columns(y_true=history.labels()).filter(
            pl.col("ordered_at") >= start
        )
        scores = installation.active_model().scorer.score_frame(
            live, history.frame, history.watermark
        )
        yield Story(history, start, live.with_columns(y_score=scores), Path(folder))


def public(name: str, data: Path) -> tuple[History, times.Instant]:
    zone, start = PUBLIC[name]
    options = FileOptions(zone)
    history = read_history(read_table(data / f"{name}.parquet", options), options)
    return history, times.parse_time(start, zone)


class Lived:
    def __init__(self, story: Story, installation: Installation) -> None:
        self._opened = installation
        self._story = story

    @property
    def installation(self) -> Installation:
        return self._opened.refreshed()

    def place(self, orders: pl.DataFrame) -> list[bool]:
        """Whether each was alerted."""
        installation, no_features = self.installation, np.empty(0, np.float32)
        version = str(installation.state.model_version)
        fields = pl.struct(field.as_sent() for field in self._story.history.fields)
        rows = orders.select("y_score", "order_id", "ordered_at", "promised_at", fields=fields)
        scored = [
            ScoredOrder(Order(**row), score, version, [], no_features)
            for score, row in zip(rows["y_score"], rows.drop("y_score").to_dicts(), strict=True)
        ]
        return [each.alert for each in deciding.store(installation, scored)]

    def post_outcomes(self, since: times.Instant, until: times.Instant) -> None:
        """Post the outcomes of that time, complete through its end."""
        ended = self._story.history.frame.filter(pl.col("delivered_at").is_between(since, until))
        recording.record(
            self.installation, ended.select("order_id", "delivered_at", "cancelled_at"), until
        )


def _open(folder: Path) -> Installation:
    return Installation.open(
        Settings(database_url=f"sqlite:///{folder}/db", models_dir=folder / "models")
    )
