"""From a table to a `History`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from app.domain import lateness
from app.domain.events import no_events
from app.domain.text import field_name
from app.domain.times import now
from app.errors import BadInput
from app.files.bad_rows import BadRows
from app.files.options import FileOptions
from app.files.table import Table
from app.ml.data.column_reasons import because
from app.ml.data.history import History
from app.ml.data.schema import CORE, Column, Field
from app.ml.reading.column_choice import Wishes, choose_fields
from app.ml.reading.column_kinds import read_field, words_of
from app.ml.reading.core_columns import NOT_FIELDS, made_up_ids, read_core, report_on_core
from app.ml.reading.event_columns import events_in
from app.ml.reading.leaking_pairs import refuse_leaking_pairs
from app.ml.reading.repeated_orders import first_rows, note_first_rows_used

# A column that differs between the rows of more orders than this describes items, not orders.
_SHARE_OF_SLIPS = 0.01


def read_history(
    table: Table,
    options: FileOptions,
    *,
    drop: Sequence[str] = (),
    like: Mapping[str, Any] | None = None,
) -> History:
    """Past orders to learn from, oldest first."""
    wishes = Wishes(
        drop=named_columns(table, drop, "drop"),
        categories=named_columns(table, options.categories, "category"),
        like=None if like is None else set(map(field_name, like)),
    )
    by_times = _times_tell_the_outcome(table)
    history, rows, differing = _read_outcomes(table, by_times=by_times)
    report = {column.name: column for column in report_on_core(history, by_times=by_times)}
    events = [no_events()]
    for name in table.names:
        if name in report or name in wishes.drop:
            continue
        if differing.get(name, 0) > _SHARE_OF_SLIPS * len(rows):
            report[name] = Column.of(name, None, because("per_item", count=differing.pop(name)))
        elif name not in (*(wishes.like or ()), *wishes.categories) and (
            (found := events_in(rows, name, history)) is not None
        ):
            events.append(found)
            report[name] = Column.of(name, "event", because("event", event=found["event"][0]))
    history = choose_fields(history, rows, [n for n in table.names if n not in report], wishes)
    if like is None:
        refuse_leaking_pairs(history, {f.name: words_of(rows, f.name) for f in history.fields})
    report |= {column.name: column for column in history.columns}
    note_first_rows_used(rows, {name: n for name, n in differing.items() if report[name].read_as})
    _note_cancellations(rows, history)
    return replace(
        history,
        frame=history.frame.sort("ordered_at", maintain_order=True),
        events=pl.concat(events),
        columns=[report[n].model_copy(update={"header": table.header(n)}) for n in table.names],
        notes=list(table.notes),
    )


def _read_outcomes(table: Table, *, by_times: bool) -> tuple[History, Table, dict[str, int]]:
    """A history with no fields yet, each order's row, and the columns that differ in an order."""
    if "is_late" not in table:
        table.require(
            CORE[1:4],
            "A history has ordered_at, promised_at and delivered_at, or else is_late. If the last "
            "two hold the time since the order, add --durations.",
        )
    required = {
        name
        for name in CORE[:3]
        if name in table and ("is_late" not in table or table.is_filled(name).any())
    }
    core = read_core(table, required=required, with_labels=not by_times)
    frame = core.frame.drop("_index")
    if by_times and "ordered_at" not in required:
        frame = frame.with_columns(is_late=lateness.is_late(core.watermark))
    elif by_times and "order_id" not in table:
        frame = frame.with_columns(order_id=made_up_ids(core.table))
    is_first, differing = first_rows(core.table, frame)
    history = History(
        frame.filter(is_first),
        [],
        table.options.timezone,
        core.watermark,
        core.date_promises,
        has_durations="is_late" not in frame.columns,
    )
    return history, core.table.keep(is_first), differing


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
        fields=[field.name for field in fields],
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
        keep = bad_rows.good_rows()
    frame = frame.filter(keep)
    if has_outcomes:
        names = [field.name for field in fields]
        is_first, differing = first_rows(core.table.keep(keep), frame.drop("_index", *names))
        note_first_rows_used(table, {name: n for name, n in differing.items() if name in names})
        frame = frame.filter(is_first)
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


def named_columns(table: Table, given: Sequence[str], option: str) -> set[str]:
    """Our names for the columns that an option gives by their headers or their new names."""
    by_header = {field_name(table.header(name)): name for name in table.names}
    known = by_header | {name: name for name in table.names}
    if unknown := [name for name in given if field_name(name) not in known]:
        raise BadInput.at(
            option, f"there is no column {unknown[0]!r}. The columns are {', '.join(table.names)}"
        )
    names = {known[field_name(name)] for name in given}
    if core := names.intersection(NOT_FIELDS):
        raise BadInput.at(
            option, f"{min(core)} is a core column, which no model learns from as a field"
        )
    return names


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
