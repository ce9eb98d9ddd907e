"""The days that a page is about, from its `from` and `to`."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

from fastapi import Depends, Query

from app.api.access import TheInstallation
from app.domain import times
from app.domain.period import Period
from app.errors import BadInput
from app.services.evaluation import spans
from app.services.evaluation.spans import Span

_PRESETS = (7, 30, 90)


@dataclass(frozen=True)
class Chosen:
    span: Span
    period: Period
    presets: dict[int, Span]

    @property
    def ends(self) -> tuple[str, str]:
        return self.span.first.isoformat(), self.span.last.isoformat()

    @property
    def query(self) -> dict[str, str]:
        return dict(zip(("from", "to"), self.ends, strict=True))


def _chosen(
    installation: TheInstallation,
    start: Annotated[str, Query(alias="from")] = "",
    end: Annotated[str, Query(alias="to")] = "",
) -> Chosen:
    zone, latest = installation.policy.timezone, spans.latest_day(installation)

    def day(field: str, text: str) -> date:
        with BadInput.naming(field):
            return times.local_day(times.parse_time(text, zone), zone)

    last = day("last day", end) if end else latest
    span = Span(day("first day", start), last) if start else spans.usual(installation, last)
    if span.last < span.first:
        raise BadInput.at("to", "is before from")
    presets = {days: Span.ending(latest, days) for days in _PRESETS}
    return Chosen(span, Period.of_days(span.first, span.last, zone), presets)


Days = Annotated[Chosen, Depends(_chosen)]
