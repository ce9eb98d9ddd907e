"""Reading a labelled batch from a request or a file, in each form that it can take."""

import polars as pl

from app.domain import text
from app.domain.period import Period
from app.errors import BadInput
from app.files.table import Table
from app.services.evaluation import scoring
from app.services.evaluation.judging import ALERTS_CHANGE_OUTCOMES, Batch
from app.services.evaluation.schemas import EvaluateRequest
from app.services.shared import decided
from app.services.shared.bodies import Upload, UploadOptions
from app.services.shared.installation import Installation
from app.store import periods


def read_request(installation: Installation, request: EvaluateRequest) -> Batch:
    if request.orders:
        table = Table.from_records(
            request.orders, UploadOptions(decimal="point").for_files(installation.policy.timezone)
        )
        return _from_orders(installation, table)
    columns = request.columns
    if request.order_id:
        columns["order_id"] = list(map(text.order_id, request.order_id))
    # Labels may be a mix of booleans and numbers.
    types = {name: pl.String if name == "order_id" else pl.Float64 for name in columns}
    frame = pl.DataFrame(columns, schema=types, strict=False)
    frame = frame.with_columns(pl.col("^y_(true|pred)$") == 1)
    return _from_stored(installation, frame) if request.order_id else Batch(frame)


def read_file(installation: Installation, upload: Upload) -> Batch:
    table = upload.table(installation.policy.timezone)
    own = [name for name in ("y_pred", "y_score") if name in table]
    if own or ("y_true" in table and "order_id" in table):
        batch = _from_columns(installation, table, own)
    elif "is_late" in table or "delivered_at" in table:
        batch = _from_orders(installation, table)
    else:
        raise BadInput(
            "The file needs y_true with y_pred, y_score or order_id; or else orders with is_late "
            f"or delivered_at. Its columns are {', '.join(table.names)}; --column renames one."
        )
    batch.warnings += table.notes
    return batch


def _from_columns(installation: Installation, table: Table, own: list[str]) -> Batch:
    label = "is_late" if "y_true" not in table and "is_late" in table else "y_true"
    columns = {"y_true": table.labels(label)}
    if "y_pred" in own:
        columns["y_pred"] = table.labels("y_pred")
        table.refuse(columns["y_pred"].is_null(), "y_pred", "is no decision. Write 1 or 0")
    if "y_score" in own:
        columns["y_score"] = table.probabilities("y_score")
    if not own:
        columns["order_id"] = table.identifiers("order_id")
        table.refuse(columns["order_id"].is_null(), "order_id", "names no order")
    elif "ordered_at" in table:
        columns["ordered_at"] = table.times("ordered_at")
    batch = (
        Batch(pl.DataFrame(columns)) if own else _from_stored(installation, pl.DataFrame(columns))
    )
    if spare := [name for name in table.names if name not in (*columns, label)]:
        batch.warnings.append(f"Columns not used: {', '.join(spare)}.")
    return batch


def _from_stored(installation: Installation, labels: pl.DataFrame) -> Batch:
    labels = labels.unique(maintain_order=True)
    twice = labels.filter(pl.col("order_id").is_duplicated())["order_id"]
    if len(twice):
        raise BadInput.at("order_id", f"{twice[0]} is listed twice, with different labels")
    with installation.database.read() as connection:
        placed = periods.placed_at(connection, labels["order_id"].to_list())
    unknown = labels.join(placed, on="order_id", how="anti", maintain_order="left")["order_id"]
    if len(unknown):
        some = ", ".join(unknown.head(5))
        raise BadInput.at("order_id", f"{len(unknown):,} have no stored decision, such as {some}")
    start, last = placed.select(start=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
    decisions = decided.with_final_decisions(installation, Period(start, last + 1), live_only=True)
    return Batch(decided.judged(labels.join(decisions, on="order_id")), [ALERTS_CHANGE_OUTCOMES])


def _from_orders(installation: Installation, table: Table) -> Batch:
    if "is_late" not in table:
        table.require(["delivered_at"], "Orders to evaluate need is_late or delivered_at.")
    model, orders, scores = scoring.score_table(installation, table)
    frame = orders.frame.select(y_true=orders.labels(), y_score=scores)
    if "ordered_at" in table:
        frame = frame.with_columns(orders.frame["ordered_at"])
    cancelled = int(orders.withdrawn().sum()) if orders.has_durations else 0
    return Batch(frame, scoring.seen_in_training(model, orders, table), cancelled)
