"""Which of a history's columns a model may learn from, and why not the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from app.errors import BadInput
from app.files.table import Table
from app.ml.data.column_reasons import Why, because
from app.ml.data.history import History
from app.ml.data.schema import Column, Field
from app.ml.reading.column_kinds import Verdict, infer_kind, read_field, words_of
from app.ml.reading.leakage import LeakageCheck


@dataclass(frozen=True)
class Wishes:
    """What the user has said about the columns, by their field names."""

    drop: Collection[str] = ()
    categories: Collection[str] = ()
    like: Collection[str] | None = None
    """The fields that checkout sends, if the user has shown an order."""

    def why_not(self, name: str) -> Why | None:
        if name in self.drop:
            return because("dropped")
        if self.like is not None and name not in self.like:
            return because("not_sent")
        return None


def choose_fields(
    history: History,
    table: Table,
    names: Sequence[str],
    wishes: Wishes,
    known: Mapping[str, tuple[Field, pl.Series]] | None = None,
) -> History:
    """The history, with the table's usable columns as its fields and a report on all `names`.

    `known` fields are those of the current model, with their values. They are not checked again.
    """
    known = known or {}
    verdicts: dict[str, Verdict] = {}
    values: dict[str, pl.Series] = {}
    for name in names:
        if why := wishes.why_not(name):
            verdicts[name] = Verdict(None, why)
        elif name in known:
            field, values[name] = known[name]
            verdicts[name] = Verdict(field, because("known"))
        else:
            verdicts[name] = infer_kind(table, name, as_category=name in wishes.categories)
            try:
                if found := verdicts[name].field:
                    values[name] = read_field(table, found)
            except BadInput:
                # The owner of a file can correct it, but nobody can correct stored orders.
                if not history.from_database:
                    raise
                verdicts[name] = Verdict(None, because("ambiguous"))

    frame = history.frame.hstack(list(values.values()))
    leakage = LeakageCheck(replace(history, frame=frame))
    for name, (candidate, _) in verdicts.items():
        if candidate and name not in known:
            vouched_for = wishes.like is not None or name in wishes.categories
            if not values[name].count():
                verdicts[name] = Verdict(None, because("unreadable"))
            elif why := leakage.why(candidate, words_of(table, name), vouched_for=vouched_for):
                verdicts[name] = Verdict(None, why)
            elif _is_rare(values[name]) and not vouched_for:
                verdicts[name] = Verdict(None, because("rare", count=values[name].count()))
            elif candidate.kind == "category":
                _note_similar_spellings(table, values[name])
    return replace(
        history,
        frame=frame.drop(name for name in values if verdicts[name].field is None),
        fields=[field for field, _ in verdicts.values() if field],
        columns=[
            Column.of(name, field.kind if field else None, why)
            for name, (field, why) in verdicts.items()
        ],
    )


def _is_rare(values: pl.Series) -> bool:
    """Such a field teaches nothing, and checkout would have to send it with every order."""
    return values.count() < min(len(values) / 100, 100)


def _note_similar_spellings(table: Table, categories: pl.Series) -> None:
    """Checkout's categories are not merged this far either, so the user must choose a spelling."""
    spellings = categories.drop_nulls().unique().sort()
    bare = spellings.str.normalize("NFKC").str.strip_chars(".,;: ")
    if (alike := bare.filter(bare.is_duplicated())).len():
        first, second = spellings.filter(bare == alike[0]).head(2)
        table.note(
            f"{categories.name}: {first!r} and {second!r} are read as different categories. "
            "If they are the same, spell them alike."
        )
