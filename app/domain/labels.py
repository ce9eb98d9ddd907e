"""Names of fields and events, as people read them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from app.domain.text import field_name

_UNIT = re.compile(r" (km|kg|mm|cm|g|m|h|min|vnd|usd|pct)$", re.IGNORECASE)
_WORD_IN_CAMEL_CASE = re.compile(r"(?<=[a-z])[A-Z](?=[a-z])")


def from_header(header: str) -> str:
    """A header that was written for people stays as it is. `distance_km` is "distance (km)"."""
    if " " in header.strip():
        return header.strip()
    words = _WORD_IN_CAMEL_CASE.sub(lambda letter: f" {letter[0].lower()}", header)
    return _UNIT.sub(r" (\1)", " ".join(words.replace("_", " ").split())) or header


@dataclass(frozen=True)
class Labels:
    headers: Mapping[str, str]
    chosen: Mapping[tuple[str, str], str]
    """By kind and name."""

    def field(self, name: str) -> str:
        return self.of("field", name)

    def event(self, name: str) -> str:
        return self.of("event", name)

    def of(self, kind: str, name: str) -> str:
        return self.chosen.get((kind, field_name(name))) or self.default(name)

    def default(self, name: str) -> str:
        return self.headers.get(name) or from_header(name)
