"""A file's table, with each column read on request as the kind of value that it should hold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from app.errors import BadInput
from app.files import cells, numbers, time_columns, time_layouts
from app.files.formats import read_sheet
from app.files.headers import by_name, missing_columns, name_columns, unused, usable
from app.files.options import DateOrder, DecimalMark, FileOptions
from app.files.questions import Question
from app.files.records import read_records
from app.files.sheet import Sheet, check_height, name_rows
from app.files.unknown_cells import UnknownCells

NOT_A_TIME = "is not a date or time. Write it as 2027-01-31 14:05"
NOT_A_LABEL = "is not a label. Use 1 or 0, true or false, yes or no, có or không"

_FAULTS_LISTED = 20
_LONGEST_QUOTE = 60


def read_table(
    path: Path, options: FileOptions, *, name: str | None = None, max_rows: int = 10_000_000
) -> "Table":
    """The format goes by content. `name`, an upload's own file name, is only for messages."""
    try:
        sheet = read_sheet(path, options, max_rows)
    except OSError as error:
        raise BadInput(f"Cannot read {name or path}: {error.strerror}.") from None
    check_height(len(sheet.rows), max_rows)
    if sheet.rows.is_empty():
        raise BadInput(f"{name or path.name} has no rows under its header. Export it again.")
    return Table(sheet, options)


class Table:
    def __init__(self, sheet: Sheet, options: FileOptions) -> None:
        self.options = options
        self.notes = sheet.notes
        self._sheet = sheet
        self._texts: dict[str, pl.Series] = {}
        self._unknown = UnknownCells(self.notes)
        names = name_columns(sheet.headers, options)
        named = ((names[place], column) for place, column in self._in_use())
        self._columns = by_name(named, self.notes)

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]], options: FileOptions) -> Self:
        return cls(read_records(records), options)

    def __len__(self) -> int:
        return len(self._sheet.rows)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def row_numbers(self) -> pl.Series:
        return self._sheet.rows

    def row_number(self, index: int) -> int:
        return int(self._sheet.rows[index])

    def header(self, name: str) -> str:
        return self._sheet.headers[int(self.column(name).name)].strip()

    def raw(self) -> pl.DataFrame:
        """The rows as they were, under their own headers."""
        columns: dict[str, pl.Series] = {}
        for place, column in self._in_use():
            columns[unused(usable(self._sheet.headers[place], place), columns)] = column
        return pl.DataFrame(columns)

    def keep(self, mask: pl.Series) -> Self:
        """Only these rows. They keep their numbers, and notes still come to this table."""
        if mask.all():
            return self
        kept = copy(self)
        kept._sheet, kept._texts = self._sheet.keep(mask), {}
        kept._columns = {name: column.filter(mask) for name, column in self._columns.items()}
        return kept

    def require(self, names: Sequence[str], advice: str = "") -> None:
        if missing := [name for name in names if name not in self]:
            raise missing_columns(missing, self._sheet.headers, advice)

    def column(self, name: str) -> pl.Series:
        """The cells in the type that the file gave them."""
        self.require([name])
        return self._columns[name]

    def text(self, name: str) -> pl.Series:
        if name not in self._texts:
            self._texts[name] = cells.as_text(self.column(name)).alias(name)
        return self._texts[name]

    def is_filled(self, name: str) -> pl.Series:
        column = self.column(name)
        return (column if column.dtype.is_temporal() else self.text(name)).is_not_null()

    def identifiers(self, name: str) -> pl.Series:
        text = self.text(name)
        self.refuse(
            text.str.contains(r"^[0-9](?:\.[0-9]+|,[0-9]+)?[eE]\+[0-9]+$"),
            name,
            "is a long number whose digits a spreadsheet has lost. Export the column as text",
        )
        self.refuse(text.str.contains("\x00", literal=True), name, "holds a NUL. Remove it")
        return cells.as_identifiers(text)

    def categories(self, name: str, digits: int = 0) -> pl.Series:
        return cells.as_categories(self.text(name), digits)

    def numbers(self, name: str) -> pl.Series:
        """A cell that is no number is null, and is reported in `notes`."""
        values = self.readable_numbers(name)
        self.note_unknown(values, name, "a number")
        return values

    def readable_numbers(self, name: str) -> pl.Series:
        """The numbers that can be read, for a caller that deals with the other cells itself."""
        column = self.column(name)
        if column.dtype.is_numeric():
            return numbers.finite(column.cast(pl.Float64)).alias(name)
        text = self.text(name)
        typed = self._sheet.number_cells.get(column.name)
        written = text if typed is None else text.set(typed.is_not_null(), None)
        with self._naming_the_row(name):
            values = numbers.as_numbers(
                written, lambda is_round: self._decimal_mark(name, is_round)
            )
            values = values if typed is None else values.fill_null(numbers.finite(typed))
            numbers.refuse_half_converted(text, values)
        return values.alias(name)

    def probabilities(self, name: str) -> pl.Series:
        column = self.column(name)
        is_typed = column.dtype.is_numeric()
        values = column.cast(pl.Float64) if is_typed else numbers.as_fractions(self.text(name))
        self.refuse(
            ~values.is_between(0, 1).fill_null(False),
            name,
            "is not a probability. Write a number from 0 to 1, such as 0.35 or 35%",
        )
        return values.alias(name)

    def labels(self, name: str) -> pl.Series:
        text = self.text(name)
        # Only the first few words of a column of scores need reading to refuse it.
        for part in (text.head(1000), text):
            values = cells.as_labels(part)
            unread = values.is_null() & part.is_not_null()
            if unread.any():
                is_score = 0 < (numbers.as_fractions(part.filter(unread).head(1))[0] or 0) < 1
                problem = "is a probability, not a label. Probabilities go in a column y_score"
                self.refuse(unread, name, problem if is_score else NOT_A_LABEL)
        return values

    def times(self, name: str) -> pl.Series:
        instants = self.time_column(name).instants
        self.refuse(instants.is_null() & self.is_filled(name), name, NOT_A_TIME)
        return instants.alias(name)

    def time_column(self, name: str) -> time_columns.TimeColumn:
        """The times that can be read, for a caller that deals with the other cells itself."""
        column, zone = self.column(name), self.options.timezone
        if column.dtype.is_temporal():
            return time_columns.from_temporal(column, zone)
        text = self.text(name)
        with self._naming_the_row(name):
            return time_columns.from_text(
                text, zone, lambda: self._date_order or time_layouts.order_without_evidence(text)
            )

    def note_unknown(self, values: pl.Series, name: str, kind: str) -> None:
        if values.has_nulls() and (unread := values.is_null() & self.is_filled(name)).any():
            example = self.quote(name, cells.first_index(unread))
            self._unknown.add(name, self.row_numbers.filter(unread), kind=kind, example=example)

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def refuse(
        self, wrong: pl.Series, name: str, problem: str, question: Question | None = None
    ) -> None:
        if wrong.any():
            asked = {"question": self.asking(question, wrong, name)} if question else {}
            faults = self.faults(wrong, name, problem)
            raise BadInput(self.describe(wrong, name, problem), errors=faults, **asked)

    def asking(self, question: Question, wrong: pl.Series, name: str) -> Question:
        """The question, about the first of these cells."""
        example = self.quote(name, cells.first_index(wrong))
        return question | {"column": self.header(name), "example": example}

    def describe(self, wrong: pl.Series, name: str, problem: str) -> str:
        first, header = cells.first_index(wrong), self.header(name)
        column = name if header.lower() in (name, "") else f"{name} ({header})"
        cell = self.quote(name, first)
        others = self.row_numbers.head(len(wrong)).filter(wrong).slice(1)
        likewise = f" Likewise {name_rows(others)}." if len(others) else ""
        return f"Row {self.row_number(first)}, {column}: {cell} {problem}.{likewise}"

    def faults(self, wrong: pl.Series, name: str, problem: str) -> list[dict[str, Any]]:
        return [
            {
                "loc": ["row", self.row_number(index), name],
                "msg": f"{self.quote(name, index)} {problem}",
            }
            for index in wrong.arg_true().head(_FAULTS_LISTED)
        ]

    def quote(self, name: str, index: int) -> str:
        cell = cells.as_text(self.column(name).slice(index, 1))[0]
        return "a blank cell" if cell is None else repr(cell[:_LONGEST_QUOTE])

    def _in_use(self) -> Iterator[tuple[int, pl.Series]]:
        for place, column in enumerate(self._sheet.cells):
            if self._sheet.headers[place].strip() or cells.as_text(column).count():
                yield place, column

    def _written_columns(self) -> list[pl.Series]:
        return [self.text(name) for name in self.names if self.column(name).dtype == pl.String]

    @cached_property
    def _date_order(self) -> DateOrder | None:
        return time_layouts.date_order(self._written_columns(), self.options.date_order)

    def _decimal_mark(self, name: str, is_round: bool) -> DecimalMark | None:
        if self.options.decimal:
            return self.options.decimal
        # Number cells were turned into text by us, so they do not show the user's decimal mark.
        typed = [
            text
            for text in self._written_columns()
            if self.column(text.name).name not in self._sheet.number_cells
        ]
        mark = numbers.decimal_mark(typed)
        # A file that has 3.5 for a distance may still have 15.000 for fifteen thousand đồng.
        if is_round and self.text(name).str.contains(r"\." if mark == "point" else ",").any():
            return None
        if mark:
            self.note(f"{name}: the decimal mark is taken to be a {mark}, as in the other columns.")
        return mark

    @contextmanager
    def _naming_the_row(self, name: str) -> Iterator[None]:
        try:
            yield
        except cells.Ambiguous as ambiguous:
            cell = pl.int_range(len(self), eager=True) == ambiguous.index
            self.refuse(cell, name, ambiguous.problem, ambiguous.question)
