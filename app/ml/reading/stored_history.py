"""From stored orders to a `History`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from app.domain.text import field_name
from app.domain.times import Instant
from app.ml.data.column_reasons import Why, because
from app.ml.data.history import History
from app.ml.data.schema import CORE, Column, Field
from app.ml.reading.column_choice import Wishes, choose_fields
from app.ml.reading.core_columns import NOT_FIELDS, report_on_core
from app.ml.reading.stored_json import StoredFields, as_table, typed

# Activation asks the same of a model's fields, so a model made of these can be activated.
_RECENT_ORDERS = 100
_RECENTLY_SENT = 0.95
_MOST_LISTED = 20


def history_from_stored(
    core: pl.DataFrame,
    fields_json: pl.Series,
    timezone: str,
    *,
    watermark: Instant | None,
    date_promises: bool,
    known: Sequence[Field],
    drop: Sequence[str] = (),
    like: Mapping[str, Any] | None = None,
    categories: Sequence[str] = (),
) -> History:
    """Stored orders to learn from, oldest first. Fields in `known` keep their kind."""
    wishes = Wishes(
        drop=set(map(field_name, drop)),
        categories=set(map(field_name, categories)),
        like=None if like is None else set(map(field_name, like)),
    )
    stored, in_model = StoredFields(fields_json), {field.name for field in known}
    names = [name for name in stored.counts if name in in_model or name not in NOT_FIELDS]
    if wishes.like is None:
        latest = fields_json.gather(core["ordered_at"].arg_sort().tail(_RECENT_ORDERS))
        unusable = _not_always_sent([n for n in names if n not in in_model], stored, latest)
    else:
        unusable = {name: why for name in names if (why := wishes.why_not(name))}
    text = stored.as_text(set(names) - set(unusable))
    table = as_table(text, core.height, timezone)
    as_before = {
        field.name: (
            Field(name=field.name, kind=field.kind, digits=field.digits),
            typed(text[field.name], field, timezone),
        )
        for field in known
        if field.name in text and (field.kind == "category" or field.name not in wishes.categories)
    }
    history = History(core, [], timezone, watermark, date_promises, from_database=True)
    history = choose_fields(history, table, table.names, wishes, as_before)
    listed = sorted(unusable, key=lambda name: -stored.counts[name])[:_MOST_LISTED]
    unlisted = len(unusable) - len(listed)
    return replace(
        history,
        frame=history.frame.sort("ordered_at", maintain_order=True),
        columns=[
            *(column for column in report_on_core(history, by_times=True) if column.name in CORE),
            *history.columns,
            *(Column.of(name, None, unusable[name]) for name in listed),
        ],
        notes=[f"{unlisted:,} more fields, which still fewer orders carry, are left out."]
        if unlisted
        else [],
    )


def _not_always_sent(names: list[str], stored: StoredFields, latest: pl.Series) -> dict[str, Why]:
    """Checkout must send each of a model's fields, so one that it often omits cannot be used."""
    common, recent = set(stored.common()), StoredFields(latest).counts
    reasons = {}
    for name in names:
        if name not in common:
            reasons[name] = because("rare", count=stored.counts[name])
        elif recent[name] < _RECENTLY_SENT * len(latest):
            reasons[name] = because("often_omitted", count=recent[name], orders=len(latest))
    return reasons
