"""Stored orders' fields, from one JSON object an order to one column a field."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import orjson
import polars as pl

from app.domain.text import field_name
from app.files import cells, numbers, time_columns
from app.files.headers import usable
from app.files.options import FileOptions
from app.files.sheet import Sheet, numbered
from app.files.table import Table
from app.ml.data.schema import DTYPES, Field

_BATCH = 20_000
_COMMON_SHARE = 0.05


class StoredFields:
    """A field goes by its one name, however its key is spelt from order to order.

    A column takes memory for every order, even for those that lack the field. So callers ask for
    columns by name, and the other fields cost no more than their values.
    """

    def __init__(self, fields_json: pl.Series) -> None:
        self._objects = fields_json.cast(pl.String).fill_null("{}")
        self._key_counts = Counter(chain.from_iterable(self._parsed()))
        self._name_of = {key: field_name(key) for key in self._key_counts}

    @property
    def height(self) -> int:
        return len(self._objects)

    @property
    def names(self) -> set[str]:
        return set(self._name_of.values())

    @cached_property
    def counts(self) -> Counter[str]:
        """How many orders carry each field, even as a null."""
        counts: Counter[str] = Counter()
        for key, name in self._name_of.items():
            if usable(name, 0) == name:
                counts[name] += self._key_counts[key]
        return counts

    def common(self) -> list[str]:
        """The fields that at least one order in twenty carries."""
        fewest = _COMMON_SHARE * len(self._objects)
        return [name for name, count in self.counts.items() if count >= fewest]

    def as_text(self, names: Collection[str]) -> dict[str, pl.Series]:
        """A column for each of these fields that some order carries."""
        schema = {key: pl.String for key, name in self._name_of.items() if name in names}
        if not schema:
            return {}
        batches = (pl.read_ndjson(_as_lines(batch), schema=schema) for batch in self._batches())
        columns: dict[str, pl.Series] = {}
        for column in pl.concat(batches):
            name = self._name_of[column.name]
            columns[name] = columns[name].fill_null(column) if name in columns else column
        return columns

    def others_as_json(self, names: Collection[str]) -> pl.Series | None:
        """Each order's fields other than these, as a JSON object. None if there are none."""
        others = {key for key, name in self._name_of.items() if name not in names}
        if not others:
            return None
        objects = ({k: v for k, v in fields.items() if k in others} for fields in self._parsed())
        texts = [orjson.dumps(fields).decode() if fields else None for fields in objects]
        return pl.Series(texts, dtype=pl.String)

    def _batches(self) -> Iterator[pl.Series]:
        for start in range(0, len(self._objects), _BATCH):
            yield self._objects.slice(start, _BATCH)

    def _parsed(self) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(map(orjson.loads, batch.to_list()) for batch in self._batches())


def as_table(text: Mapping[str, pl.Series], height: int, timezone: str) -> Table:
    """Columns from `StoredFields.as_text`, to be read as those of a file are."""
    cells = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(text.values())])
    sheet = Sheet(list(text), cells, numbered(1, height))
    return Table(sheet, FileOptions(timezone, decimal="point"))


def stored_fields(fields_json: pl.Series, fields: Sequence[Field], timezone: str) -> pl.DataFrame:
    """Just these fields, typed and canonical; null where one is absent or unreadable."""
    text = StoredFields(fields_json).as_text({field.name for field in fields}) if fields else {}
    absent = fields_json.clear(len(fields_json)).cast(pl.String)
    return pl.DataFrame([typed(text.get(field.name, absent), field, timezone) for field in fields])


def typed(text: pl.Series, field: Field, timezone: str) -> pl.Series:
    if field.kind == "number":
        values = numbers.finite(text.str.strip_chars().cast(DTYPES["number"], strict=False))
    elif field.kind == "category":
        values = cells.as_categories(text, field.digits)
    else:
        iso = text.set(~text.str.contains(r"^[0-9]{4}-?[0-9]{2}").fill_null(False), None)
        values = time_columns.from_text(iso, timezone, lambda: "dmy").instants
    return values.alias(field.name)


def _as_lines(objects: pl.Series) -> bytes:
    lines = objects.str.replace_all("\n", " ", literal=True).str.join("\n")
    return bytes(lines.cast(pl.Binary)[0])
