"""What to ask the user when a file option would settle a refusal.

It goes in the error's `question`, so that a screen can offer the choices.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

Question: TypeAlias = dict[str, Any]


def question(option: str, choices: Sequence[str], **details: Any) -> Question:
    """`column` is the header that it is about, and `example` a quoted cell."""
    return {"option": option, "choices": list(choices), "column": None, "example": None, **details}


DATE_ORDER = question("date_order", ["dmy", "mdy"])
DECIMAL = question("decimal", ["point", "comma"])
ENCODING = question("encoding", ["cp1258", "cp1252", "utf-16"])
DURATIONS = question("durations", ["minutes", "hours", "days"])
SKIP_BAD_ROWS = question("skip_bad_rows", ["true"])
