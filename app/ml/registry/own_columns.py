"""From our values of a field to the pandas column that a user's own pipeline was fitted on."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from app.files import zones
from app.ml.data.schema import Field
from app.ml.registry.inputs import ColumnType, Inputs

# The type that this version of pandas gives to the text that it reads.
_TEXT = pd.Series([""]).dtype
# A column of whole numbers is made from floats only when it is handed over, and only if it can be.
_DTYPES = {"float": np.float64, "int": np.float64, "bool": bool, "text": _TEXT, "object": object}


class OwnColumn:
    def __init__(self, field: Field, inputs: Inputs) -> None:
        self._field = field
        self._inputs = inputs
        self._spellings = inputs.spellings.get(field.name, {})
        spelt = self._spellings.items()
        self._is_text = all(isinstance(theirs, str) for _, theirs in spelt)
        untyped = "float" if field.kind == "number" else "text" if self._is_text else "object"
        self.type = inputs.types.get(field.name) or ColumnType.model_validate({"dtype": untyped})
        # Our categories are in lower case. A new one gets the case that all known ones have.
        cases = (c for c in (str.upper, str.title) if all(c(k) == v for k, v in spelt))
        self._case = next(cases, str.lower)

    def of(self, values: Iterable[Any]) -> pd.Series:
        for_null = self._inputs.for_null.get(self._field.name, np.nan)
        if self._field.kind == "category":
            values = (None if value is None else self._spelt(value) for value in values)
        filled = [for_null if value is None else value for value in values]
        if self.type.dtype == "datetime":
            return self._times(filled)
        if self.type.dtype == "category":
            codes = pd.Index(self.type.categories).get_indexer(pd.Index(filled, dtype=object))
            return pd.Series(pd.Categorical.from_codes(codes, self.type.categories))
        return pd.Series(filled, dtype=_DTYPES[self.type.dtype])

    def _spelt(self, value: str) -> Any:
        if value in self._spellings:
            return self._spellings[value]
        if self._field.name in self._inputs.for_unseen:
            return self._inputs.for_unseen[self._field.name]
        return self._case(value) if self._is_text else as_number(value)

    def _times(self, instants: list[Any]) -> pd.Series:
        known = pl.Series([None if pd.isna(at) else at for at in instants], dtype=pl.Int64)
        zone, has_zone = self.type.zone, self.type.has_zone
        clock = known if has_zone else zones.to_wall(known, zone)
        times = pd.Series(clock.cast(pl.Datetime("us")).to_numpy()).dt.as_unit(self.type.unit)
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if has_zone else times


def as_number(text: str) -> int | float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return int(number) if number.is_integer() else number if math.isfinite(number) else None
