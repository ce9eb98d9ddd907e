"""Which of the stored orders' fields a model could learn from."""

from collections.abc import Collection

from app.domain.contacts import may_be_personal
from app.ml.reading.column_kinds import infer_kind
from app.ml.reading.stored_json import StoredFields, as_table

# In fewer orders, every text would pass for a category, and so would a customer's name.
_FEWEST_VALUES = 20
# Regular customers repeat their names and addresses too, but less often than districts repeat.
_MOST_DISTINCT_IF_PERSONAL = 0.2


def learnable(stored: StoredFields, names: Collection[str]) -> set[str]:
    """Those of these fields that training would read as a number, a category or a time."""
    text = {
        name: cells
        for name, cells in stored.as_text(names).items()
        if cells.count() >= _FEWEST_VALUES
        and not (
            may_be_personal(name) and cells.n_unique() > _MOST_DISTINCT_IF_PERSONAL * cells.count()
        )
    }
    if not text:
        return set()
    table = as_table(text, stored.height, "UTC")
    return {name for name in text if name in table and infer_kind(table, name).field}
