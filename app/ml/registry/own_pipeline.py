"""A data scientist's own scikit-learn pipeline, given orders in the form that it was fitted on."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from app.domain.reasons import Reason
from app.domain.text import category, field_name
from app.domain.times import Instant
from app.errors import BadInput
from app.files import cells, numbers
from app.files.table import Table
from app.ml.data.plain import Floats, Rows
from app.ml.data.schema import CORE, Field
from app.ml.features.encoding import Orders
from app.ml.features.snapshot import Snapshot
from app.ml.registry.inputs import Inputs
from app.ml.scoring.protocol import Scorer

_NOT_INPUTS = (*CORE, "is_late", "y_true")
_REASONS = 3


class OwnPipeline(Scorer):
    def __init__(self, pipeline: Any, fields: Sequence[Field], inputs: Inputs) -> None:
        self._pipeline = pipeline
        self._fields = fields
        self._inputs = inputs

    def score(self, orders: Orders, snapshots: Sequence[Snapshot | None]) -> tuple[Floats, Rows]:
        return self.probabilities(orders), np.empty((len(snapshots), 0), np.float32)

    def score_frame(
        self, orders: pl.DataFrame, past: pl.DataFrame, watermark: Instant | None
    ) -> Floats:
        return self.probabilities(orders.to_dict(as_series=False))

    def probabilities(self, orders: Orders) -> NDArray[np.float64]:
        """NaN for an order that the pipeline cannot score, whose neighbours are still scored."""
        columns = {field.name: self._column(field, orders[field.name]) for field in self._fields}
        return self._isolating(pd.DataFrame(columns))

    def reasons(self, features: bytes, order: Mapping[str, Any]) -> list[Reason]:
        """The fields that would lower the risk most if they had their usual value."""
        variants = [order, *({**order, f.name: f.example()} for f in self._fields)]
        scores = self.probabilities({f.name: [v[f.name] for v in variants] for f in self._fields})
        raised_by = np.nan_to_num(scores[0] - scores[1:])
        most = [self._fields[n] for n in np.argsort(-raised_by)[:_REASONS] if raised_by[n] > 0.005]
        usual = Reason(code="usual_risk", values={"share": f"{scores[0]:.0%}"})
        return [_reason(field, order[field.name]) for field in most] or [usual]

    def predict(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        names = self._inputs.names
        given = frame.to_numpy() if names is None else frame.rename(columns=names)
        with warnings.catch_warnings(action="ignore"):
            scores = self._pipeline.predict_proba(given)
        return np.asarray(scores, dtype=np.float64)[:, self._inputs.late_column]

    def _isolating(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        try:
            return self.predict(frame)
        except (ValueError, TypeError):
            if len(frame) == 1:
                return np.array([np.nan])
        half = len(frame) // 2
        return np.concatenate([self._isolating(frame[:half]), self._isolating(frame[half:])])

    def _column(self, field: Field, values: Iterable[Any]) -> NDArray[Any]:
        for_null = self._inputs.for_null.get(field.name, np.nan)
        if field.kind == "number":
            return np.array([for_null if value is None else value for value in values], np.float64)
        spellings, unseen = self._inputs.spellings[field.name], self._inputs.for_unseen
        spelt = [
            for_null if value is None else spellings.get(value, unseen.get(field.name, value))
            for value in values
        ]
        return np.array(spelt, dtype=object)


def describe(pipeline: Any, sample: Table) -> tuple[list[Field], Inputs, pl.DataFrame]:
    """The pipeline's fields, how to hand them over, and the sample read as those fields."""
    if not hasattr(pipeline, "predict_proba") or not hasattr(pipeline, "classes_"):
        raise BadInput("The file must hold a fitted scikit-learn classifier with predict_proba.")
    names = _names(pipeline, sample)
    encoded = dict(_encoded_columns(pipeline))
    fields, columns, spellings = [], [], {}
    for name in names or _array_columns(pipeline, sample):
        known = encoded.get(names[name] if names else "", [])
        if not known and _holds_numbers(sample, name):
            field, column = Field(name=name, kind="number"), sample.numbers(name)
        else:
            field, column = Field(name=name, kind="category"), sample.categories(name)
            written = [*sample.text(name).drop_nulls().unique(), *(known or encoded.get("", []))]
            spellings[name] = {category(value): value for value in written}
        field = field.profiled(column)
        unsampled = {spelt: 0.0 for value in known if (spelt := category(value))}
        fields.append(field.model_copy(update={"shares": field.shares | unsampled | field.shares}))
        columns.append(column.alias(name))
    inputs = Inputs(
        names=names,
        late_column=_late_column(pipeline.classes_),
        spellings=spellings,
        for_null={},
        for_unseen={},
    )
    _find_stand_ins(OwnPipeline(pipeline, fields, inputs), fields, inputs)
    return fields, inputs, pl.DataFrame(columns)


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


def _encoded_columns(pipeline: Any) -> Iterator[tuple[str, list[Any]]]:
    """The categories that its encoders know, by column; under "" where the column is not named."""
    unnamed = []
    for step in _steps(pipeline):
        for n, known in enumerate(getattr(step, "categories_", [])):
            values = [value for value in known.tolist() if not pd.isna(value)]
            if hasattr(step, "feature_names_in_"):
                yield step.feature_names_in_[n], values
            else:
                unnamed += values
    yield "", unnamed


def _steps(estimator: Any) -> Iterator[Any]:
    yield estimator
    for _, step, *_ in (*getattr(estimator, "steps", ()), *getattr(estimator, "transformers_", ())):
        yield from _steps(step)


def _holds_numbers(sample: Table, name: str) -> bool:
    text = sample.text(name).drop_nulls()
    is_code = text.str.contains(r"^0[0-9]").any()
    return not is_code and numbers.is_number(text).sum() >= 0.9 * len(text)


def _late_column(classes: NDArray[Any]) -> int:
    is_late = cells.as_labels(pl.Series([str(name) for name in classes])).to_list()
    if len(is_late) != 2 or is_late.count(True) != 1:
        raise BadInput(
            f"The pipeline's classes are {classes.tolist()}. It needs two, of which the late one "
            'is 1, True or "late".'
        )
    return is_late.index(True)


def _find_stand_ins(own: OwnPipeline, fields: Sequence[Field], inputs: Inputs) -> None:
    """Where the pipeline cannot take a null or a new category, the usual value stands in."""
    usual = {field.name: [field.example()] for field in fields}
    try:
        own.predict(pd.DataFrame({f.name: own._column(f, usual[f.name]) for f in fields}))
    except Exception as error:
        raise BadInput(f"The pipeline cannot score the sample's usual values: {error}") from None
    for field in fields:
        stand_in = inputs.spellings.get(field.name, {}).get(str(field.example()), field.example())
        if np.isnan(own.probabilities(usual | {field.name: [None]})[0]):
            inputs.for_null[field.name] = stand_in
        if field.kind == "category" and np.isnan(own.probabilities(usual | {field.name: ["?"]})[0]):
            inputs.for_unseen[field.name] = stand_in


def _reason(field: Field, value: Any) -> Reason:
    values = {"field": field.name.replace("_", " ")}
    if value is None:
        return Reason(code="field_unknown", values=values)
    if field.kind == "number":
        usual = {"value": f"{value:,g}", "usual": f"{field.percentiles[50]:,g}"}
        return Reason(code="field_number", values=values | usual)
    return Reason(code="field_value", values=values | {"value": value})
