"""Adding a user's own pipeline to the models folder."""

import warnings
from pathlib import Path
from typing import Any

import polars as pl

from app.domain import times
from app.errors import BadInput
from app.ml.reading.core_columns import read_core
from app.ml.reading.histories import named_columns
from app.ml.registry.drift import Usual
from app.ml.registry.manifest import Manifest
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation


def add(
    installation: Installation, pipeline_file: Path, sample: Upload, late_class: str | None = None
) -> Manifest:
    """A user's own pipeline. Loading a pickle runs its code, so no request can lead here."""
    from app.ml.registry.own_inputs import CannotScore, describe

    pipeline, version_advice = _load(pipeline_file)
    table = sample.table(installation.policy.timezone)
    categories = named_columns(table, table.options.categories, "category")
    try:
        fields, inputs, frame = describe(
            pipeline, table, late_class=late_class, categories=categories
        )
    except CannotScore as error:
        advice = version_advice or (
            "Give a sample with the columns and values that it was fitted on, and name any column "
            "of numbers that was a category with --category."
        )
        raise BadInput(f"The pipeline cannot score the sample ({error}). {advice}") from None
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


def _load(path: Path) -> tuple[Any, str | None]:
    """The pipeline and, if another version of scikit-learn saved it, what to do should it fail."""
    import joblib
    import sklearn
    from sklearn.exceptions import InconsistentVersionWarning

    failure = pipeline = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            pipeline = joblib.load(path)
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror or error}.") from None
        except Exception as error:
            failure = error
    saved_with = {
        warning.message.original_sklearn_version
        for warning in caught
        if isinstance(warning.message, InconsistentVersionWarning)
    }
    here = sklearn.__version__
    advice = None
    if saved_with:
        advice = (
            f"It was saved with scikit-learn {min(saved_with)}, and latecall has {here}. Fit and "
            f"save it again with scikit-learn {here}: pip install scikit-learn=={here}"
        )
    if failure:
        advice = advice or (
            f"Save it with joblib.dump and scikit-learn {here}. Functions and classes of your own "
            "must be in a module that latecall can import, not in a notebook or a script."
        )
        raise BadInput(f"{path} cannot be loaded ({type(failure).__name__}: {failure}). {advice}")
    return pipeline, advice
