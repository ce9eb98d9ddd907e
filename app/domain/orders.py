"""An order as checkout has sent it."""

from dataclasses import dataclass
from typing import Any

from app.domain.times import Instant


@dataclass(slots=True, kw_only=True)
class Order:
    order_id: str
    """Empty only in a dry run that gave none."""
    ordered_at: Instant
    promised_at: Instant | None
    fields: dict[str, Any]
    """As they were sent, without the id and the contact details."""
    contact: dict[str, Any] | None = None
    moved_promise: Instant | None = None
    """The promise as it stands now, if it was moved. Lateness is judged by `promised_at`."""
    prices: dict[str, float] | None = None
    """Its own, by name. Those that are missing are the policy's."""
