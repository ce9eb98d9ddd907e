"""The orders behind a report, as a file to download."""

from pathlib import Path

import polars as pl

from app.domain.costs import PRICES
from app.domain.period import Period
from app.files.export import Format, write_table
from app.ml.data.schema import CORE
from app.ml.reading.stored_json import StoredFields
from app.services.evaluation import stored_decisions
from app.services.shared import personal_fields
from app.services.shared.installation import Installation

_TIME = pl.Datetime("us", "UTC")
_SHARES = ("late_probability", "checkout_probability", "threshold")
_OTHERS = "other_fields"


def export_orders(
    installation: Installation, start: str | None, end: str | None, out: Path, file_format: Format
) -> None:
    """The rows behind a report. Contact details and personal fields are not among them.

    Fields that few orders carry share one column of JSON, because there may be thousands of them.
    """
    zone = installation.policy.timezone
    frame = stored_decisions.in_period(
        installation, Period.parse(start, end, zone), ("model_version", "fields")
    ).frame
    rows = frame.select(
        "order_id",
        pl.col("ordered_at", "promised_at").cast(_TIME),
        *(pl.col(f"_{name}").cast(_TIME).alias(name) for name in ("delivered_at", "cancelled_at")),
        pl.col("moved_by_customer_at").is_not_null().alias("moved_at_customer_request"),
        "late_probability",
        "alert",
        "threshold",
        "held_back",
        "model_version",
        "policy_version",
        is_late="y_true",
        call_attempts="attempts",
        call_result="result",
        decided_at=pl.col("final_at").cast(_TIME),
        short_notice="short_notice",
        waiting="waiting",
        checkout_probability="checkout_probability",
    ).hstack(frame.select(PRICES))
    stored = StoredFields(frame["fields"])
    hidden = personal_fields.personal(installation, stored.names)
    own = stored.as_text(set(stored.common()) - hidden - set(rows.columns) - {_OTHERS})
    rows = rows.with_columns(_as_sent(cells).alias(name) for name, cells in own.items())
    if (others := stored.others_as_json({*own, *CORE, *hidden})) is not None:
        rows = rows.with_columns(others.alias(_OTHERS))
    write_table(rows, out, file_format, zone, shares=_SHARES)


def _as_sent(cells: pl.Series) -> pl.Series:
    """Numbers as numbers; but a code with a leading zero, or too long for one, stays text."""
    whole = r"^-?(0|[1-9][0-9]{0,14})"
    if cells.str.contains(f"{whole}$").all():
        return cells.cast(pl.Int64)
    is_number = cells.str.contains(rf"{whole}(\.[0-9]+)?(e-?[0-9]+)?$").all()
    return cells.cast(pl.Float64) if is_number else cells
