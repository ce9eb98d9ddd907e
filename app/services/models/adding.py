"""Adding a user's own pipeline to the models folder."""

from pathlib import Path

import polars as pl

from app.domain import times
from app.errors import BadInput
from app.ml.reading.core_columns import read_core
from app.ml.registry import unpickling
from app.ml.registry.drift import Usual
from app.ml.registry.manifest import Manifest
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation


def add(installation: Installation, pipeline_file: Path, sample: Upload) -> Manifest:
    """A user's own pipeline. Loading a pickle runs its code, so no request can lead here."""
    from app.ml.registry.own_pipeline import describe

    try:
        pipeline = unpickling.anything(pipeline_file.read_bytes())
    except Exception as error:
        raise BadInput(f"{pipeline_file} cannot be loaded with joblib: {error!r}") from None
    table = sample.table(installation.policy.timezone)
    fields, inputs, frame = describe(pipeline, table)
    core = read_core(table, required=set(), with_labels=False)
    frame = core.frame.select("ordered_at", "promised_at").hstack(frame[core.frame["_index"]])
    manifest = Manifest(
        created_at=times.now(),
        source=pipeline_file.name,
        recipe="a pipeline of your own",
        timezone=table.options.timezone,
        date_promises=core.date_promises,
        needs_promise=False,
        fields=fields,
        orders=frame.height,
        last_order_at=frame.select(pl.max("ordered_at")).item(),
        usual={field.name: Usual.of(field, frame) for field in fields},
        inputs=inputs,
    )
    return installation.models.save(manifest, pipeline, frame)
