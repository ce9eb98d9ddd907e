"""How a long task reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float], None]
"""Is called with the stage that begins, and the share of the work that is done."""


def silent(stage: str, share: float) -> None:
    """For callers that show no progress."""
