"""What a manifest records about the input of a user's own pipeline."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel

Dtype: TypeAlias = Literal["float", "int", "bool", "text", "object", "category", "datetime"]


class ColumnType(BaseModel, frozen=True):
    """The pandas type that a column had when the pipeline was fitted."""

    dtype: Dtype
    categories: list[Any] = []
    """Of a `category`, in the order of their codes."""
    unit: str = "us"
    zone: str = "UTC"
    """Of a `datetime`: the zone whose clock it shows, as a name or an offset."""
    has_zone: bool = False
    """Whether the `datetime` states that zone."""


class Inputs(BaseModel):
    """How to hand orders to a user's own pipeline, by our name for each field."""

    names: dict[str, str] | None
    """The pipeline's own column names; null if it was fitted on an array."""
    late_column: int
    types: dict[str, ColumnType] = {}
    """Empty in folders of version 0.1.0, which gave floats and text only."""
    spellings: dict[str, dict[str, Any]]
    """Each category as the pipeline knows it."""
    for_null: dict[str, Any]
    """What a null becomes, in the fields where the pipeline does not take NaN for it."""
    for_unseen: dict[str, Any]
    """What a new category becomes, in the fields where the pipeline cannot take one."""
