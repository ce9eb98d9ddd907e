"""Which of a history's columns a model may learn from, and why not the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from app.domain.text import field_name
from app.errors import BadInput
from app.files.table import Table
from app.ml.data.history import History
from app.ml.data.schema import Column, Field
from app.ml.reading.column_kinds import Verdict, judge, read_field, words_of
from app.ml.reading.leakage import Giveaways


def choose_fields(
    history: History,
    table: Table,
    names: Sequence[str],
    *,
    drop: Collection[str],
    like: Mapping[str, Any] | None,
    settled: Mapping[str, tuple[Field, pl.Series]] | None = None,
    forgiving: bool = False,
) -> History:
    """The history, with the table's usable columns as its fields and a report on all `names`.

    `settled` fields are already read, and trusted. If `forgiving`, a column that could be read in
    two ways is left out: stored orders have no file that their owner could mend.
    """
    settled = settled or {}
    sent = None if like is None else set(map(field_name, like))
    verdicts: dict[str, Verdict] = {}
    values: dict[str, pl.Series] = {}
    for name in names:
        if name in drop:
            verdicts[name] = Verdict(None, "left out by --drop")
        elif sent is not None and name not in sent:
            verdicts[name] = Verdict(None, "the order given with --like does not have it")
        elif name in settled:
            field, values[name] = settled[name]
            verdicts[name] = Verdict(field, "as in the current model")
        else:
            verdicts[name] = judge(table, name)
            try:
                if found := verdicts[name].field:
                    values[name] = read_field(table, found)
            except BadInput:
                if not forgiving:
                    raise
                verdicts[name] = Verdict(None, "its values can be read in more than one way")

    frame = history.frame.hstack(list(values.values()))
    giveaways = Giveaways(replace(history, frame=frame))
    for name, (candidate, _) in verdicts.items():
        if candidate and name not in settled:
            words = words_of(table, name)
            if not values[name].count():
                verdicts[name] = Verdict(None, "none of its values can be read")
            elif why := giveaways.why(candidate, words, sent_at_checkout=sent is not None):
                verdicts[name] = Verdict(None, why)
            elif candidate.kind == "category":
                _note_near_twins(table, values[name])
    return replace(
        history,
        frame=frame.drop(name for name in values if verdicts[name].field is None),
        fields=[field for field, _ in verdicts.values() if field],
        columns=[
            Column(name=name, read_as=field.kind if field else None, why=why)
            for name, (field, why) in verdicts.items()
        ],
    )


def _note_near_twins(table: Table, categories: pl.Series) -> None:
    """Checkout's categories are not merged this far either, so the user must choose a spelling."""
    spellings = categories.drop_nulls().unique().sort()
    bare = spellings.str.normalize("NFKC").str.strip_chars(".,;: ")
    if (twins := bare.filter(bare.is_duplicated())).len():
        first, second = spellings.filter(bare == twins[0]).head(2)
        table.note(
            f"{categories.name}: {first!r} and {second!r} are read as different categories. "
            "If they are the same, spell them alike."
        )
