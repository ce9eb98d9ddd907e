"""What the fitted steps of a user's own pipeline remember about the columns that they saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from app.domain.text import field_name


@dataclass
class Remembered:
    """By our name for each column. A step may have seen a column after another step changed it."""

    categories: dict[str, list[Any]] = field(default_factory=dict)
    unnamed_categories: list[Any] = field(default_factory=list)
    categorical: set[str] = field(default_factory=set)
    """The columns that must have pandas' `category` type."""
    null_markers: dict[str, Any] = field(default_factory=dict)
    """What stands for a missing value, where that is not NaN."""


def remembered(pipeline: Any, columns: Sequence[str]) -> Remembered:
    found = Remembered()
    for step, names in _steps(pipeline, columns, set()):
        encoded = getattr(step, "categories_", [])
        for place, known in enumerate(encoded):
            values = [value for value in known.tolist() if not pd.isna(value)]
            if len(names) != len(encoded):
                found.unnamed_categories += values
                continue
            found.categories.setdefault(names[place], values)
            if any(value is None for value in known):
                found.null_markers.setdefault(names[place], None)
        marker = getattr(step, "missing_values", pd.NA)
        if (marker is None or not pd.isna(marker)) and hasattr(step, "n_features_in_"):
            found.null_markers = dict.fromkeys(names, marker) | found.null_markers
        # LightGBM keeps the categories of each column that had the `category` type.
        booster = getattr(step, "booster_", None)
        if lists := getattr(booster, "pandas_categorical", None):
            places = getattr(booster, "params", {}).get("categorical_column", [])
            if len(places) == len(lists) and names:
                found.categories |= {
                    names[n]: known for n, known in zip(places, lists, strict=True)
                }
                found.categorical |= {names[n] for n in places}
    return found


def _steps(step: Any, names: Sequence[str], seen: set[int]) -> Iterator[tuple[Any, Sequence[str]]]:
    """Each estimator inside this one, with the columns that it was given, if those are known."""
    if id(step) in seen:
        return
    seen.add(id(step))
    if isinstance(step, list | tuple):
        for item in step:
            yield from _steps(item, (), seen)
    # Some of scikit-learn's wrappers, such as those for calibration, are not estimators.
    if not (isinstance(step, BaseEstimator) or type(step).__module__.startswith("sklearn.")):
        return
    names = [field_name(name) for name in getattr(step, "feature_names_in_", names)]
    yield step, names
    for _, inner, columns in getattr(step, "transformers_", ()):
        by_place = isinstance(columns, list) and all(type(column) is int for column in columns)
        yield from _steps(inner, [names[n] for n in columns] if by_place and names else (), seen)
    for _, inner in getattr(step, "steps", ()):
        yield from _steps(inner, names, seen)
        # An imputer leaves the columns in their places. Other steps may not.
        names = names if hasattr(inner, "missing_values") else []
    for attribute in getattr(step, "__dict__", {}).values():
        yield from _steps(attribute, (), seen)
