"""Scoring a file of orders with the active model. Nothing is stored."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from app.domain.costs import with_own_prices
from app.domain.decisions import reaches
from app.errors import BadInput
from app.files.export import format_of, write_table
from app.files.table import Table
from app.ml.data.history import History
from app.ml.reading.histories import read_orders
from app.services.evaluation.judging import threshold_of_each
from app.services.shared import conditions
from app.services.shared.bodies import Upload
from app.services.shared.installation import Installation

if TYPE_CHECKING:
    from app.ml.registry.model import Model


@dataclass(frozen=True)
class ScoredFile:
    orders: int
    alerts: int
    model_version: str
    warnings: list[str]


def score_file(installation: Installation, upload: Upload, out: Path) -> ScoredFile:
    """Writes the file's own rows with `late_probability` and `alert` beside them."""
    file_format = format_of(out)
    table = upload.table(installation.policy.timezone)
    model, orders, scores = score_table(installation, table)
    thresholds = with_own_prices(orders.frame).with_columns(
        _threshold=threshold_of_each(installation.policy)
    )
    alert = reaches(scores, thresholds["_threshold"].to_numpy())
    scored = table.raw()[orders.frame["_index"]].with_columns(late_probability=scores, alert=alert)
    write_table(scored, out, file_format, table.options.timezone)
    warnings = [*table.notes, *_unusual(model, orders)]
    return ScoredFile(len(scores), int(alert.sum()), model.version, warnings)


def score_table(
    installation: Installation, table: Table
) -> tuple["Model", History, NDArray[np.float64]]:
    model = installation.active_model()
    orders = read_orders(
        table,
        model.fields,
        table.options,
        date_promises=model.manifest.date_promises,
        needs_promise=model.manifest.needs_promise,
    )
    in_time_order = orders.frame.with_row_index("_place").sort("ordered_at", maintain_order=True)
    scores = np.empty(orders.frame.height)
    scores[in_time_order["_place"]] = conditions.score_in_bulk(
        installation, model, replace(orders, frame=in_time_order)
    )
    if np.isnan(scores).any():
        row = table.row_number(orders.frame["_index"][int(np.isnan(scores).argmax())])
        raise BadInput(f"Row {row}: the model's own pipeline cannot score these values.")
    return model, orders, scores


def _unusual(model: "Model", orders: History) -> list[str]:
    warnings = []
    for field in model.fields:
        values = orders.frame[field.name].drop_nulls()
        if field.kind == "category":
            odd, what = ~values.is_in(list(field.shares)), "that training never saw"
        else:
            odd, what = ~values.is_between(*field.usual_range()), "far outside what training saw"
        if odd.any():
            example = values.filter(odd)[0]
            warnings.append(f"{field.name}: {odd.sum():,} values {what}, such as {example!r}.")
    return warnings
