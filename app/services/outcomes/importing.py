"""Importing a file of past orders, such as those since the training file was exported."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field

from app.domain.times import Timestamp
from app.errors import BadInput
from app.files.table import Table
from app.ml.data.history import History
from app.ml.data.schema import CORE
from app.ml.reading.histories import read_history, read_orders
from app.ml.registry.manifest import Manifest
from app.services.outcomes import history_import
from app.services.shared import conditions
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation


class Imported(BaseModel):
    orders: int
    new: int
    known: int = Field(description="Stored before. A live order only gains an outcome it lacked")
    events: int = Field(description="New ones")
    known_through: Timestamp | None = Field(description="The file's own watermark")
    warnings: list[str]


def import_file(
    installation: Installation,
    upload: Upload,
    events: Upload | None = None,
    *,
    drop: Sequence[str] = (),
) -> Imported:
    """The orders raise no alerts and are in no report, and the live watermark does not move."""
    table = upload.table(installation.policy.timezone)
    table.require(CORE[:4], "Orders to import need their id and their three times.")
    history = read_history(table, table.options, drop=drop)
    version = installation.state.model_version
    if version:
        history = _with_fields_of(installation.models.manifest(version), history, table)
    history = history_import.with_events(history, events)
    if (rows := history_import.to_keep(history)) is None:
        raise BadInput("Orders to import need their id and their three times, and these are blank.")
    stored = history_import.store(installation, rows, history.watermark)
    installation = installation.refreshed()
    if version and (watermark := installation.state.conditions_watermark):
        conditions.publish(installation, installation.active_model(), watermark)
    return Imported(
        orders=rows.height,
        new=stored.new,
        known=stored.known,
        events=stored.events,
        known_through=history.watermark,
        warnings=history.notes,
    )


def _with_fields_of(model: Manifest, history: History, table: Table) -> History:
    """A few weeks may be too little to judge a column by, so the model's are read as it does."""
    present = [field for field in model.fields if field.name in table]
    dates = model.date_promises
    orders = read_orders(table, present, table.options, date_promises=dates, needs_promise=True)
    read = orders.frame.drop("_index")
    others = [name for name in history.frame.columns if name not in read]
    notes = list(dict.fromkeys(orders.notes))
    if lacking := [field.name for field in model.fields if field not in present]:
        notes.append(f"The file lacks {', '.join(lacking)}, which the active model uses.")
    return replace(
        history,
        frame=read.join(history.frame.select("order_id", *others), on="order_id").sort(
            "ordered_at"
        ),
        fields=[*present, *(field for field in history.fields if field.name in others)],
        notes=notes,
    )
