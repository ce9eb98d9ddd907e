"""What has happened to one order since checkout, as the API shows it."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from app.domain.decisions import HeldBack
from app.domain.outlook import Outlook
from app.domain.times import Timestamp
from app.services.shared.installation import Installation
from app.services.watching import events, outlook
from app.services.watching.events import TrackingEvent
from app.store import orders, watches


class FinalDecision(BaseModel, from_attributes=True):
    alert: bool
    decided_at: Timestamp
    late_probability: float
    threshold: float
    held_back: HeldBack | None
    short_notice: bool = Field(description="It was raised after the decision time")
    model_version: str
    policy_version: int


@dataclass(frozen=True)
class OrderProgress:
    events: list[TrackingEvent]
    outlook: Outlook | None
    final_decision: FinalDecision | None
    """None while the order waits for it, and for one that ended first."""


def progress_of(installation: Installation, row: Any) -> OrderProgress:
    with installation.database.read() as connection:
        theirs = events.of_order(connection, row.order_id)
        if row.watch:
            final = watches.last_decision(connection, row.order_id)
        else:
            final = orders.decision_of(row) if row.decided_at else None
    return OrderProgress(
        theirs,
        outlook.of_order(installation, row),
        FinalDecision.model_validate(final) if final else None,
    )
