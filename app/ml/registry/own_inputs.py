"""Finding out how to hand orders to a user's own pipeline, by trying it on a sample."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.domain.costs import PRICES
from app.domain.text import category, field_name
from app.errors import BadInput
from app.files import cells
from app.files.table import Table
from app.ml.data.schema import CORE, Field
from app.ml.registry.inputs import Inputs
from app.ml.registry.manifest import Manifest
from app.ml.registry.own_pipeline import OwnPipeline
from app.ml.registry.own_steps import remembered
from app.ml.registry.own_types import TRUTH_VALUES, Guess, guesses, truth_type

_NOT_INPUTS = (*CORE, *PRICES, "is_late", "y_true", "y_score")
_ROWS_COMPARED = 500
_TOLERANCE = 1e-4
# No real category is this, and it can be read as a number too.
_UNSEEN = "-987654321"


class CannotScore(Exception):
    """The pipeline raised this error for usual values, in every form that they were given in."""


def describe(
    pipeline: Any, sample: Table, *, late_class: str | None, categories: Collection[str]
) -> tuple[list[Field], Inputs, pl.DataFrame]:
    """The pipeline's fields, how to hand them over, and the sample read as those fields."""
    if not hasattr(pipeline, "predict_proba") or not hasattr(pipeline, "classes_"):
        raise BadInput("The file must hold a fitted scikit-learn classifier with predict_proba.")
    names = _names(pipeline, sample)
    columns = list(names) if names else _array_columns(pipeline, sample)
    steps = remembered(pipeline, columns)
    late_column = _late_column(np.asarray(pipeline.classes_), late_class)
    errors, differences = [], []
    for guess in guesses(sample, columns, steps, categories):
        fields, frame = [g.field for g in guess], pl.DataFrame([g.values for g in guess])
        inputs = Inputs(
            names=names,
            late_column=late_column,
            types={g.field.name: g.type for g in guess},
            spellings={g.field.name: g.spellings for g in guess if g.field.kind == "category"},
            for_null={name: v for name, v in steps.null_markers.items() if name in columns},
            for_unseen={},
        )
        for field in (g.field for g in guess if g.spellings is TRUTH_VALUES):
            _add_truth_stand_ins(field, inputs)
        own, usual = OwnPipeline(pipeline, fields, inputs), {g.field.name: _usual(g) for g in guess}
        try:
            own.predict(own.frame({name: [value] for name, value in usual.items()}))
        except Exception as error:
            errors.append(error)
            continue
        _add_stand_ins(own, usual, fields, inputs)
        if not (difference := _difference(own, frame, sample)):
            return fields, inputs, frame
        differences.append(difference)
    if differences:
        raise BadInput(
            f"{differences[0]} Check that y_score is this pipeline's probability of the late "
            "class, and let its first step convert any column that it needs in an unusual type."
        )
    raise CannotScore(f"{type(errors[0]).__name__}: {errors[0]}")


def with_truth_values(manifest: Manifest, pipeline: Any) -> Manifest:
    """Corrects a folder of version 0.1.0, which gave true and false to a pipeline as text.

    The sign of that fault is that the two texts get the same scores. A pipeline that tells them
    apart was fitted on text, and is left as it is.
    """
    if (saved := manifest.inputs) is None or saved.types:
        return manifest
    probes = {f.name: [probe.order[f.name] for probe in manifest.probes] for f in manifest.fields}

    def scores(inputs: Inputs, name: str) -> NDArray[np.float64]:
        """Of shape (2, probes): with this field true, and with it false."""
        own, count = OwnPipeline(pipeline, manifest.fields, inputs), len(manifest.probes)
        return np.array(
            [own.probabilities(probes | {name: [v] * count}) for v in ("true", "false")]
        )

    corrected = saved
    for field in manifest.fields:
        is_truth = field.kind == "category" and set(field.shares) <= {"true", "false"}
        if is_truth and np.array_equal(*scores(saved, field.name)):
            inputs = corrected.model_copy(deep=True)
            inputs.types[field.name], inputs.spellings[field.name] = truth_type(field), TRUTH_VALUES
            if inputs.for_null.pop(field.name, None) is not None:
                inputs.for_null[field.name] = field.example() == "true"
            _add_truth_stand_ins(field, inputs)
            if not np.isnan(scores(inputs, field.name)).any():
                corrected = inputs
    return manifest.model_copy(update={"inputs": corrected})


def _names(pipeline: Any, sample: Table) -> dict[str, str] | None:
    if not hasattr(pipeline, "feature_names_in_"):
        return None
    names = {field_name(theirs): str(theirs) for theirs in pipeline.feature_names_in_}
    if core := [name for name in names if name in _NOT_INPUTS]:
        raise BadInput(
            f"The pipeline was fitted with the core column {core[0]}. Fit it on the order's other "
            "fields; send anything derived from the times, such as the hour, as a field."
        )
    sample.require(list(names), "The sample needs each column that the pipeline was fitted on.")
    return names


def _array_columns(pipeline: Any, sample: Table) -> list[str]:
    names = [name for name in sample.names if name not in _NOT_INPUTS]
    if len(names) != (needed := getattr(pipeline, "n_features_in_", len(names))):
        raise BadInput(
            f"The pipeline was fitted on an array of {needed} columns, and the sample has "
            f"{len(names)}: {', '.join(names)}. Give it just those columns, in the same order."
        )
    return names


def _late_column(classes: NDArray[Any], late_class: str | None) -> int:
    names = [str(name) for name in classes]
    if late_class is None:
        is_late = cells.as_labels(pl.Series(names)).to_list() if len(names) == 2 else []
    else:
        is_late = [category(name) == category(late_class) for name in names]
    if len(names) < 2 or is_late.count(True) != 1:
        raise BadInput(
            f"The pipeline's classes are {classes.tolist()}. Say which of them means late, with "
            "--late-class."
        )
    return is_late.index(True)


def _usual(guess: Guess) -> Any:
    """The commonest category, or a middle value of the sample."""
    if guess.field.kind == "category":
        return guess.field.example()
    known = guess.values.drop_nulls().sort()
    return known[len(known) // 2] if len(known) else None


def _add_truth_stand_ins(field: Field, inputs: Inputs) -> None:
    """Any text, and NaN too, would count as true without an error."""
    commonest = TRUTH_VALUES.get(str(field.example()), False)
    inputs.for_unseen[field.name] = commonest
    if inputs.types[field.name].dtype == "bool":
        inputs.for_null[field.name] = commonest


def _add_stand_ins(
    own: OwnPipeline, usual: dict[str, Any], fields: Sequence[Field], inputs: Inputs
) -> None:
    """Where the pipeline cannot take a null or a new category, the usual value is given instead."""

    def fails(name: str, value: str | None) -> bool:
        order = usual | {name: value}
        return bool(np.isnan(own.probabilities({k: [v] for k, v in order.items()})[0]))

    for field in fields:
        value = usual[field.name]
        stand_in = inputs.spellings[field.name].get(value) if field.kind == "category" else value
        if fails(field.name, None):
            inputs.for_null[field.name] = stand_in
        if field.kind == "category" and fails(field.name, _UNSEEN):
            inputs.for_unseen[field.name] = stand_in


def _difference(own: OwnPipeline, frame: pl.DataFrame, sample: Table) -> str | None:
    """Where the sample has the pipeline's own probabilities, the first that we do not reproduce."""
    if "y_score" not in sample:
        return None
    theirs = sample.probabilities("y_score").head(_ROWS_COMPARED).to_numpy()
    ours = own.probabilities(frame.head(_ROWS_COMPARED).to_dict(as_series=False))
    for index in np.flatnonzero(~(np.abs(ours - theirs) <= _TOLERANCE)):
        row = sample.row_number(int(index))
        return f"Row {row} has the y_score {theirs[index]:.4f}, but gets {ours[index]:.4f} here."
    return None
