"""Which of a file's columns are probably the core ones. A person confirms the guess."""

import re
from collections.abc import Mapping

import polars as pl

from app.domain.text import plain_words
from app.errors import BadInput
from app.files.cells import as_labels
from app.files.table import Table
from app.ml.reading import column_names as says

_ID = r"\b(?:id|no|nr|number|code|ref|reference|ma|so)\b"
_ORDER = r"\b(?:order|shipment|parcel|tracking|waybill|awb|booking|invoice|don|dh|van don)\b"
_ORDER_ID = rf"^(?=.*{_ID})(?=.*{_ORDER})(?!.*\b(?:luong|items?|lines?)\b)|^(?:id|order|don hang)$"
# A header such as "estimated delivery" has the words of two meanings. The earlier entry wins.
_TIMES = {
    "cancelled_at": r"\b(?:cancel\w*|huy)\b",
    "promised_at": (
        r"\b(?:promise\w*|due|deadline|estimate\w*|expected|eta|sla|sched\w*|planned|target"
        r"|hen|han|du kien|cam ket)\b"
    ),
    "delivered_at": (
        r"\b(?:deliver\w*|arriv\w*|actual|completed?|received|giao|nhan hang|hoan thanh|thuc te)\b"
    ),
    "ordered_at": r"\b(?:order\w*|creat\w*|placed?|purchas\w*|book\w*|dat|tao|mua)\b",
}
_LATE = r"\b(?:late|delayed|tre|muon)\b"
_EVENT = r"\b(?:event|status|state|step|scan|su kien|trang thai|buoc)\b"
_ROWS_LOOKED_AT = 500


def guess_history_columns(table: Table) -> dict[str, str]:
    """Our name for each core column that seems to be there, and the table's name for it."""
    sample, words = _sample(table), _words(table)
    found = {name: name for name in ("order_id", *_TIMES, "is_late") if name in table}
    _add(found, "order_id", _named(words, _ORDER_ID, found))
    times = _times_in_order(sample)
    for meaning, pattern in _TIMES.items():
        named = _named({name: words[name] for name in times}, pattern, found)
        # Of several steps, the order is the first and the delivery to the customer is the last.
        _add(found, meaning, named if meaning == "ordered_at" else named[::-1])
        words |= dict.fromkeys(named, "")
    unnamed = [name for name in times if words[name] and name not in found.values()]
    _add(found, "ordered_at", unnamed[:1] if unnamed[:1] == times[:1] else [])
    rest = [name for name in unnamed if name not in found.values()]
    missing = [name for name in ("promised_at", "delivered_at") if name not in found]
    if len(rest) == len(missing):
        # Every order has a promise, and promises are rounder than deliveries are.
        rest.sort(key=lambda name: (sample.text(name).null_count(), _variety(sample.text(name))))
        found |= zip(missing, rest, strict=True)
    durations = {name: said for name, said in words.items() if says.duration(said)}
    # A duration counts from the time of the order, so it is of no use without that.
    for meaning in ("promised_at", "delivered_at") if "ordered_at" in found else ():
        _add(found, meaning, _named(durations, _TIMES[meaning], found))
    if "delivered_at" not in found:
        labels = [name for name in _named(words, _LATE, found) if _holds_labels(sample, name)]
        _add(found, "is_late", labels)
    return found


def guess_event_columns(table: Table) -> dict[str, str]:
    words = _words(table)
    found = {name: name for name in ("order_id", "event", "at") if name in table}
    _add(found, "order_id", _named(words, _ORDER_ID, found))
    _add(found, "at", _times_in_order(_sample(table)))
    _add(found, "event", _named(words, _EVENT, found))
    if len(rest := [name for name in table.names if name not in found.values()]) == 1:
        _add(found, "event" if "order_id" in found else "order_id", rest)
    return found


def _add(found: dict[str, str], meaning: str, candidates: list[str]) -> None:
    if candidates:
        found.setdefault(meaning, candidates[0])


def _named(words: Mapping[str, str], pattern: str, found: Mapping[str, str]) -> list[str]:
    taken = set(found.values())
    return [name for name, said in words.items() if name not in taken and re.search(pattern, said)]


def _words(table: Table) -> dict[str, str]:
    return {name: plain_words(table.header(name)) for name in table.names}


def _sample(table: Table) -> Table:
    return table.keep(
        pl.int_range(len(table), eager=True) % (len(table) // _ROWS_LOOKED_AT + 1) == 0
    )


def _times_in_order(sample: Table) -> list[str]:
    """The columns that hold times, from the one that is usually earliest in its row."""
    columns: dict[str, pl.Series | None] = {}
    for name in sample.names:
        try:
            instants = sample.time_column(name).instants
        except BadInput:
            # Only a column of dates can leave a question open about its dates.
            columns[name] = None
        else:
            if instants.count() > sample.is_filled(name).sum() / 2:
                columns[name] = instants
    read = {name: instants for name, instants in columns.items() if instants is not None}
    if not read or len(read) < len(columns):
        return list(columns)
    earliest = pl.DataFrame(read).min_horizontal()
    return sorted(read, key=lambda name: (read[name] - earliest).to_frame().median().item())


def _variety(text: pl.Series) -> int:
    return text.str.tail(5).n_unique()


def _holds_labels(sample: Table, name: str) -> bool:
    return as_labels(sample.text(name)).count() == sample.text(name).count()
