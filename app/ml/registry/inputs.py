"""What a manifest records about the input of a user's own pipeline."""

from typing import Any

from pydantic import BaseModel


class Inputs(BaseModel):
    """How to hand orders to a user's own pipeline, by our name for each field."""

    names: dict[str, str] | None
    """The pipeline's own column names; null if it was fitted on an array."""
    late_column: int
    spellings: dict[str, dict[str, Any]]
    """Each category as the pipeline knows it."""
    for_null: dict[str, Any]
    for_unseen: dict[str, Any]
    """Stand-ins, for the fields in which the pipeline cannot take a null or a new category."""
