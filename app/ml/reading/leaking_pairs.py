"""Two fields that together give the outcome away, such as planned and real days in transit."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from app.errors import BadInput
from app.files.cells import sample_of
from app.files.questions import question
from app.ml.data.history import History
from app.ml.data.plain import Floats
from app.ml.reading import column_names as says
from app.ml.reading.leakage import MOST_ORDERS, separates

_COMPARISONS = 400
_WORTH_TESTING = 0.95


def refuse_leaking_pairs(history: History, words: Mapping[str, str]) -> None:
    """Either field may be the one known at checkout, so only the user can say which to drop.

    `words` has each field's name as plain words.
    """
    orders = history.frame.with_columns(_late=history.labels()).drop_nulls("_late")
    orders = sample_of(orders, MOST_ORDERS)
    late = orders["_late"]
    if late.n_unique() < 2:
        return
    for kind in ("number", "time"):
        names = [field.name for field in history.fields if field.kind == kind]
        values = orders.select(pl.col(name).cast(pl.Float64) for name in names)
        # A difference of logarithms is a ratio, which finds a pair in different units.
        logarithms = values.select(pl.when(pl.all() > 0).then(pl.all().log()))
        for columns in (values, logarithms):
            for a, b in _likely_pairs(columns, late):
                if (
                    separates(columns[a] - columns[b], late)
                    and not any(separates(values[name], late) for name in (a, b))
                    and not all(says.known_at_checkout(words[name]) for name in (a, b))
                ):
                    raise _refusal(a, b, words)


def _likely_pairs(columns: pl.DataFrame, late: pl.Series) -> Iterator[tuple[str, str]]:
    """A quick estimate of the AUC of every difference of two columns, to find the few to test.

    The AUC of a - b is how often a late order has a greater a - b than an on-time one. That is how
    often the step from the on-time order to the late one is greater in a than in b.
    """
    if columns.width < 2:
        return

    def drawn(rows: pl.Series, seed: int) -> Floats:
        """Of shape (columns, comparisons)."""
        sample = columns.filter(rows).sample(_COMPARISONS, with_replacement=True, seed=seed)
        return sample.to_numpy().T

    steps = drawn(late, 0) - drawn(~late, 1)
    for a, step in enumerate(steps):
        greater, less = (steps[a + 1 :] < step).sum(axis=1), (steps[a + 1 :] > step).sum(axis=1)
        for b in np.flatnonzero(np.maximum(greater, less) > _WORTH_TESTING * (greater + less)):
            yield columns.columns[a], columns.columns[a + 1 + int(b)]


def _refusal(a: str, b: str, words: Mapping[str, str]) -> BadInput:
    suspects = [name for name in (a, b) if not says.known_at_checkout(words[name])]
    likely = f', probably --drop "{suspects[0]}"' if len(suspects) == 1 else ""
    return BadInput(
        f"{a} and {b} together give the outcome away: comparing them tells which orders were "
        "late. One of them must be filled in after checkout. "
        f"Leave that one out with --drop{likely}. "
        "If checkout really sends both, show that with --like.",
        question=question("drop", list(dict.fromkeys([*suspects, a, b]))),
    )
