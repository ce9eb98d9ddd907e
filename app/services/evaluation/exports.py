"""Alerts and reports as files to download."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import orjson
import polars as pl

from app.domain.alerts import Status
from app.domain.period import Period
from app.files.export import Format, write_table
from app.services.calls import upkeep
from app.services.evaluation import report
from app.services.evaluation.report import ReportQuery
from app.services.shared.installation import Installation
from app.store import alert_pages
from app.store.alert_pages import Listed, Search

_ALERTS_A_PAGE = 50_000
_TIME = pl.Datetime("us", "UTC")
_CONTACT = ("name", "phone", "email", "address")
_ALERT = {
    "order_id": pl.String(),
    "ordered_at": _TIME,
    "promised_at": _TIME,
    "late_probability": pl.Float64(),
    "expected_saving": pl.Float64(),
    "status": pl.String(),
    "result": pl.String(),
    "closed_reason": pl.String(),
    "attempts": pl.Int64(),
    "agent": pl.String(),
}
_DAY = (
    "day", "orders", "late", "pending", "alerts", "tp", "fp", "fn", "tn", "precision", "recall",
    "cancelled_after_call", "calls", "late_unwarned", "realised_cost", "cost_if_worked",
    "cost_with_no_model",
)  # fmt: skip
_SHARES = ("precision", "recall", "late_probability")


@dataclass(frozen=True)
class Wording:
    headers: Mapping[str, str]
    states: Mapping[str, str]


def export_alerts(
    installation: Installation,
    period: Period,
    status: Status | None,
    wording: Wording,
    out: Path,
    file_format: Format,
) -> None:
    """With contact details, so only for those who may read alerts."""
    upkeep.catch_up(installation)
    pages = map(_as_frame, _pages(installation, Search(status=status, period=period)))
    frame = pl.concat(pages).with_columns(
        pl.col("status", "result", "closed_reason").replace(wording.states)
    )
    _write(installation, frame, wording, out, file_format)


def export_days(
    installation: Installation, query: ReportQuery, wording: Wording, out: Path, file_format: Format
) -> None:
    by_day = report.report(installation, query).by_day
    days = (dict(day, cost_if_worked=day.cost) | dict(day.confusion) for day in by_day)
    rows = [[day[name] for name in _DAY] for day in days]
    frame = pl.DataFrame(rows, schema=_DAY, orient="row", infer_schema_length=None)
    _write(installation, frame, wording, out, file_format)


def _pages(installation: Installation, search: Search) -> Iterator[list[Listed]]:
    after = None
    while True:
        with installation.database.read() as connection:
            page = alert_pages.page(connection, search, "created_at", after, _ALERTS_A_PAGE)
        yield page
        if len(page) < _ALERTS_A_PAGE:
            return
        after = page[-1].position


def _as_frame(page: list[Listed]) -> pl.DataFrame:
    contacts = [orjson.loads(listed.contact or "{}") for listed in page]
    own = [
        pl.Series(name, [getattr(listed.alert, name) for listed in page], kind)
        for name, kind in _ALERT.items()
    ]
    details = [
        pl.Series(name, [contact.get(name) for contact in contacts], pl.String, strict=False)
        for name in _CONTACT
    ]
    return pl.DataFrame([own[0], *details, *own[1:]])


def _write(
    installation: Installation,
    frame: pl.DataFrame,
    wording: Wording,
    out: Path,
    file_format: Format,
) -> None:
    shares = [wording.headers[name] for name in _SHARES if name in frame]
    worded, zone = frame.rename(wording.headers.__getitem__), installation.policy.timezone
    write_table(worded, out, file_format, zone, shares=shares)
