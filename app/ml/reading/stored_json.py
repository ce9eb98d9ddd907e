"""Stored orders' fields, from one JSON object an order to one column a field."""

import re
from collections.abc import Collection, Sequence

import orjson
import polars as pl

from app.domain.text import field_name
from app.files import cells, moments, numbers
from app.files.headers import usable
from app.ml.data.schema import DTYPES, Field

_PARSED_ONE_BY_ONE = 200
_BATCH = 20_000
_PLAIN_VALUE = r'(?:"(?:[^"\\]|\\.)*"|[^"{\[,]+)'


def stored_fields(fields_json: pl.Series, fields: Sequence[Field], timezone: str) -> pl.DataFrame:
    """Just these fields, typed and canonical; null where one is absent or unreadable."""
    text = text_columns(fields_json, {field.name for field in fields})
    absent = fields_json.clear(len(fields_json)).cast(pl.String)
    return pl.DataFrame([typed(text.get(field.name, absent), field, timezone) for field in fields])


def typed(text: pl.Series, field: Field, timezone: str) -> pl.Series:
    if field.kind == "number":
        values = numbers.finite(text.str.strip_chars().cast(DTYPES["number"], strict=False))
    elif field.kind == "category":
        values = cells.as_categories(text, field.digits)
    else:
        iso = text.set(~text.str.contains(r"^[0-9]{4}-?[0-9]{2}").fill_null(False), None)
        values = moments.from_text(iso, timezone, lambda: "dmy").instants
    return values.alias(field.name)


def text_columns(
    fields_json: pl.Series, names: Collection[str] | None = None
) -> dict[str, pl.Series]:
    """Each field as text, under its one name, however its key is spelt from order to order."""
    objects = fields_json.cast(pl.String).fill_null("{}")
    keys = [key for key in _keys(objects) if names is None or field_name(key) in names]
    keys = [key for key in keys if usable(name := field_name(key), 0) == name]
    if not keys:
        return {}
    schema = dict.fromkeys(keys, pl.String)
    # In batches, which is twice as quick as making one huge text.
    batches = (objects.slice(start, _BATCH) for start in range(0, len(objects), _BATCH))
    columns: dict[str, pl.Series] = {}
    for column in pl.concat(pl.read_ndjson(_as_lines(batch), schema=schema) for batch in batches):
        name = field_name(column.name)
        columns[name] = columns[name].fill_null(column) if name in columns else column
    return columns


def _as_lines(objects: pl.Series) -> bytes:
    lines = objects.str.replace_all("\n", " ", literal=True).str.join("\n")
    return bytes(lines.cast(pl.Binary)[0])


def _keys(objects: pl.Series) -> list[str]:
    """Orders mostly share their keys, so only those that a sample does not explain are parsed."""
    keys = _parsed_keys(cells.spread(objects, _PARSED_ONE_BY_ONE))
    if len(objects) > _PARSED_ONE_BY_ONE:
        known = "|".join(
            pl.escape_regex(key) for key in list(keys)[:300] if not re.search(r'["\\]', key)
        )
        explained = objects.str.contains(rf'^\{{(?: ?"(?:{known})": ?{_PLAIN_VALUE},?)*\}}$')
        keys |= _parsed_keys(objects.filter(~explained))
    return list(keys)


def _parsed_keys(objects: pl.Series) -> dict[str, None]:
    return {key: None for text in objects.to_list() for key in orjson.loads(text)}
