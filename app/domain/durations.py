"""Lengths of time as people write them: `90m`, `12h`, `3d`."""

import re

from app.domain.times import DAY, HOUR, MINUTE

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE}
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)")


def parse_duration(text: str) -> int:
    """In microseconds."""
    match = _SPAN.fullmatch(text.strip().lower())
    if not match or not (span := round(float(match[1]) * _UNITS[match[2][0]])):
        raise ValueError("must be minutes, hours or days above zero, such as 90m, 12h or 3d")
    return span


def duration_text(span: float) -> str:
    """In the largest unit that it fills exactly, or at least twice."""
    units = (each for each in _UNITS.items() if span % each[1] == 0 or span >= 2 * each[1])
    letter, unit = next(units, ("m", MINUTE))
    return f"{round(span / unit, 1):g}{letter}"
