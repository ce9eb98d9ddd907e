"""Reading a labelled batch from a request or a file, in each form that it can take."""

import polars as pl

from app.domain import text
from app.domain.costs import HIGHEST_PRICE, PRICES
from app.domain.notes import Note
from app.errors import BadInput
from app.files.table import Table
from app.ml.registry.manifest import Manifest
from app.services.evaluation import scoring, stored_decisions
from app.services.evaluation.judging import Batch
from app.services.evaluation.schemas import EvaluateRequest
from app.services.shared.bodies import Upload, UploadOptions
from app.services.shared.installation import Installation

_FORMS = (
    "The file needs y_true with y_pred, y_score or order_id; or else orders with is_late or "
    "delivered_at."
)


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
    else:
        if "is_late" not in table and "delivered_at" not in table:
            table.require(["y_true", "y_score"], _FORMS)
        batch = _from_orders(installation, table)
    batch.notes += [Note.of("of_the_file", value=note) for note in table.notes]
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
    else:
        columns |= {name: _prices(table, name) for name in PRICES if name in table}
        if "ordered_at" in table:
            columns["ordered_at"] = table.times("ordered_at")
    frame = pl.DataFrame(columns)
    batch = Batch(frame) if own else _from_stored(installation, frame)
    if spare := [name for name in table.names if name not in (*columns, label)]:
        batch.notes.append(Note.of("unused_columns", value=", ".join(spare)))
    return batch


def _prices(table: Table, name: str) -> pl.Series:
    prices = table.numbers(name)
    is_price = prices.is_between(0, HIGHEST_PRICE).fill_null(False)
    table.refuse(table.is_filled(name) & ~is_price, name, "is no price. Write a number from 0 up")
    return prices


def _from_stored(installation: Installation, labels: pl.DataFrame) -> Batch:
    labels = labels.unique(maintain_order=True)
    twice = labels.filter(pl.col("order_id").is_duplicated())["order_id"]
    if len(twice):
        raise BadInput.at("order_id", f"{twice[0]} is listed twice, with different labels")
    found = stored_decisions.with_labels(installation, labels)
    unknown = labels.join(found, on="order_id", how="anti", maintain_order="left")["order_id"]
    if len(unknown):
        some = ", ".join(unknown.head(5))
        raise BadInput.at("order_id", f"{len(unknown):,} have no stored decision, such as {some}")
    return Batch(found, [Note.of("alerts_change_outcomes")])


def _from_orders(installation: Installation, table: Table) -> Batch:
    if "is_late" not in table:
        table.require(["delivered_at"], "Orders to evaluate need is_late or delivered_at.")
    model, orders, scores = scoring.score_table(installation, table)
    known = [*PRICES, *(("ordered_at", "promised_at") if "ordered_at" in table else ())]
    frame = orders.frame.select(
        *(name for name in known if name in orders.frame), y_true=orders.labels(), y_score=scores
    )
    notes = _seen_in_training(model.manifest, frame)
    if "late_probability" in table:
        notes.append(Note.of("scored_again", version=model.version))
    if installation.policy.notice:
        notes.append(Note.of("scored_at_checkout"))
    return Batch(frame, notes, int(orders.withdrawn().sum()) if orders.has_durations else 0)


def _seen_in_training(manifest: Manifest, orders: pl.DataFrame) -> list[Note]:
    first, last = manifest.first_order_at, manifest.last_order_at
    if first is None or last is None or "ordered_at" not in orders:
        return [Note.of("perhaps_seen_in_training")]
    seen = int(orders["ordered_at"].is_between(first, last).sum())
    return [Note.of("seen_in_training", count=seen)] if seen else []
