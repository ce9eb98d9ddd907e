"""Putting JSON Schemas into the plain form that generators of clients understand."""

import re
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

# Pydantic spells out every annotation in the name of a generic model.
_GENERIC = re.compile(r"_Annotated_([A-Za-z]+)_.*")


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{_short(name)}"}


def flattened(named: dict[str, Schema]) -> dict[str, Schema]:
    """Every definition as a component of its own. Generators name their classes by its title."""
    found: dict[str, Schema] = {}
    for name, schema in named.items():
        own = {key: value for key, value in schema.items() if key != "$defs"}
        found = flattened(schema.get("$defs", {})) | found
        found[_short(name)] = _plain(own) | {"title": _short(name)}
    return found


def without_defaults(schema: Schema) -> Schema:
    fields = {
        name: {key: value for key, value in field.items() if key != "default"}
        for name, field in schema["properties"].items()
    }
    return schema | {"properties": fields}


def _plain(part: Any) -> Any:
    if isinstance(part, list):
        return [_plain(each) for each in part]
    if not isinstance(part, dict):
        return part
    part = {key: _plain(value) for key, value in part.items()}
    if isinstance(part.get("$ref"), str):
        part |= reference(part["$ref"].rpartition("/")[2])
    if isinstance(part.get("enum"), list):
        # In JSON, 1 and 1.0 are one value.
        part["enum"] = list(dict.fromkeys(part["enum"]))
    return part


def _short(name: str) -> str:
    return _GENERIC.sub(r"_\1", name)
