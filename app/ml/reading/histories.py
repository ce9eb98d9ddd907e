"""From a table, or from stored orders, to a `History`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from app.domain import lateness
from app.domain.text import field_name
from app.domain.times import Instant, now
from app.errors import BadInput
from app.files.bad_rows import BadRows, without_repeats
from app.files.options import FileOptions
from app.files.sheet import Sheet, numbered
from app.files.table import Table
from app.ml.data.history import History
from app.ml.data.schema import CORE, Column, Field
from app.ml.reading.column_choice import choose_fields
from app.ml.reading.column_kinds import read_field
from app.ml.reading.core_columns import read_core
from app.ml.reading.stored_json import text_columns, typed

_NOT_FIELDS = (*CORE, "is_late")
_ROLES = {
    "order_id": "it names the order",
    "ordered_at": "when the order was placed",
    "promised_at": "the promise",
    "delivered_at": "the outcome: when it was delivered",
    "cancelled_at": "the outcome: when it was cancelled",
}


def read_history(
    table: Table,
    options: FileOptions,
    *,
    drop: Sequence[str] = (),
    like: Mapping[str, Any] | None = None,
) -> History:
    """Past orders to learn from, oldest first."""
    dropped = _names_to_drop(table, drop)
    by_times = _times_tell_the_outcome(table)
    if "is_late" not in table:
        table.require(
            CORE[:4],
            "A history has order_id, ordered_at, promised_at and delivered_at, or else is_late.",
        )
    present = {name for name in CORE[:3] if name in table and table.is_filled(name).any()}
    core = read_core(
        table, required=present if "is_late" in table else set(CORE[:3]), with_labels=not by_times
    )
    frame = core.frame.drop("_index")
    if by_times and "ordered_at" not in present:
        frame = frame.with_columns(is_late=lateness.is_late(core.watermark))
    history = History(
        frame,
        [],
        options.timezone,
        core.watermark,
        core.date_promises,
        has_durations="is_late" not in frame.columns,
    )
    names = [name for name in table.names if name not in _NOT_FIELDS]
    history = choose_fields(history, core.table, names, drop=dropped, like=like)
    frame = history.frame.filter(without_repeats(core.table, history.frame))
    _note_cancellations(core.table, history)
    reports = {
        column.name: column for column in (*_core_columns(history, by_times), *history.columns)
    }
    return replace(
        history,
        frame=frame.sort("ordered_at", maintain_order=True),
        columns=[reports[name] for name in table.names],
        notes=list(table.notes),
    )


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
) -> History:
    """Stored orders to learn from, oldest first. Fields in `known` keep their kind."""
    text = {
        name: cells for name, cells in text_columns(fields_json).items() if name not in _NOT_FIELDS
    }
    cells = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(text.values())])
    table = Table(
        Sheet(list(text), cells, numbered(1, core.height)), FileOptions(timezone, decimal="point")
    )
    settled = {
        field.name: (
            Field(name=field.name, kind=field.kind, digits=field.digits),
            typed(text[field.name], field, timezone),
        )
        for field in known
        if field.name in text
    }
    history = History(core, [], timezone, watermark, date_promises, from_database=True)
    history = choose_fields(
        history,
        table,
        table.names,
        drop=set(map(field_name, drop)),
        like=like,
        settled=settled,
        forgiving=True,
    )
    return replace(
        history,
        frame=history.frame.sort("ordered_at", maintain_order=True),
        columns=[*_core_columns(history, by_times=True)[: len(CORE)], *history.columns],
    )


def read_orders(
    table: Table,
    fields: Sequence[Field],
    options: FileOptions,
    *,
    date_promises: bool,
    needs_promise: bool,
) -> History:
    """Orders for an existing model to score, in file order. `_index` is each one's place there."""
    by_times = _times_tell_the_outcome(table)
    has_outcomes = "delivered_at" in table or "is_late" in table
    promise = ["promised_at"] if needs_promise or by_times else []
    table.require(
        [*promise, *(field.name for field in fields)],
        "The model needs each of its fields; a blank cell says that the value is unknown.",
    )
    core = read_core(
        table,
        required=set(promise),
        with_labels="is_late" in table and not by_times,
        date_promises=date_promises,
    )
    frame = core.frame.with_columns(
        pl.col("ordered_at").fill_null(now()), *(read_field(core.table, field) for field in fields)
    )
    keep = pl.repeat(True, frame.height, eager=True)
    if needs_promise:
        bad_rows = BadRows(core.table)
        bad_rows.add(
            frame["promised_at"] < frame["ordered_at"],
            "promised_at",
            "has passed, and an order with no ordered_at is placed now. Give its ordered_at",
        )
        keep = bad_rows.settle()
    frame = frame.filter(keep)
    if has_outcomes:
        frame = frame.filter(without_repeats(core.table.keep(keep), frame.drop("_index")))
    watermark = core.watermark if has_outcomes else None
    return History(
        frame,
        list(fields),
        options.timezone,
        watermark,
        core.date_promises,
        has_durations="is_late" not in frame.columns,
        notes=list(table.notes),
    )


def _times_tell_the_outcome(table: Table) -> bool:
    """Where a file has both, the times win over `is_late`."""
    if "is_late" not in table:
        return "delivered_at" in table
    return all(
        name in table and table.is_filled(name).any() for name in ("promised_at", "delivered_at")
    )


def _names_to_drop(table: Table, drop: Sequence[str]) -> set[str]:
    by_header = {field_name(table.header(name)): name for name in table.names}
    known = by_header | {name: name for name in table.names}
    if unknown := [name for name in drop if field_name(name) not in known]:
        raise BadInput.at(
            "drop", f"there is no column {unknown[0]!r}. The columns are {', '.join(table.names)}"
        )
    names = {known[field_name(name)] for name in drop}
    if core := names.intersection(_NOT_FIELDS):
        raise BadInput.at(
            "drop", f"{min(core)} is a core column, which no model learns from as a field"
        )
    return names


def _core_columns(history: History, by_times: bool) -> list[Column]:
    roles = dict(_ROLES)
    if history.date_promises:
        roles["promised_at"] += ": a date, to the end of its day"
    label = "the times say which orders were late" if by_times else "the outcome"
    return [
        *(
            Column(name=name, read_as=None if name == "order_id" else "time", why=why)
            for name, why in roles.items()
        ),
        Column(name="is_late", read_as=None if by_times else "category", why=label),
    ]


def _note_cancellations(table: Table, history: History) -> None:
    """Without `cancelled_at`, a cancelled order looks like one that never arrived."""
    if not history.has_durations or history.has("cancelled_at"):
        return
    undelivered = history.frame["delivered_at"].is_null()
    for column in history.columns:
        if column.read_as is None and table.column(column.name).dtype == pl.String:
            said = table.text(column.name).filter(undelivered).str.normalize("NFC")
            if count := said.str.contains(r"(?i)^(?:cancell?ed|(?:đã )?(?:hủy|huỷ))$").sum():
                table.note(
                    f"{column.name} says that {count:,} undelivered orders were cancelled. With no "
                    "cancelled_at they count as late: add that column, or remove those rows."
                )
