"""Listing alerts, and showing one with all that an agent needs for the call."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
import polars as pl
from pydantic import BaseModel, Field, TypeAdapter

from app.domain import text, times
from app.domain.alerts import Alert, AlertEvent, Status
from app.domain.contacts import phone_key
from app.domain.outlook import Outlook
from app.domain.period import Period
from app.domain.reasons import Reason
from app.domain.text import Name
from app.errors import BadInput, LatecallError
from app.services.calls import orders, queue
from app.services.checkout.retries import intake_of
from app.services.shared.installation import Installation
from app.services.watching import outlook
from app.services.watching.events import TrackingEvent
from app.services.watching.progress import FinalDecision, progress_of
from app.store import alert_pages, alerts
from app.store import orders as stored_orders
from app.store.alert_pages import Position, Search, Sort

_Whole = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
_CURSOR = TypeAdapter(tuple[Sort, _Whole | Annotated[float, Field(allow_inf_nan=False)], _Whole])


class AlertQuery(BaseModel, extra="forbid", validate_by_name=True):
    status: Status | None = None
    order_id: Name | None = None
    phone: Name | None = Field(default=None, description="In any usual spelling")
    agent: Name | None = None
    start: str | None = Field(default=None, alias="from", description="Of ordered_at")
    end: str | None = Field(default=None, alias="to", description="A date includes its day")
    updated_since: str | None = None
    sort: Sort = Field(default="created_at", description="expected_saving is highest first")
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: str | None = None


@dataclass(slots=True)
class ListedAlert(Alert):
    contact: dict[str, Any] | None = None


@dataclass(slots=True, kw_only=True)
class AlertInFull(ListedAlert):
    order: dict[str, Any]
    reasons: list[Reason]
    history: list[AlertEvent]
    events: list[TrackingEvent]
    outlook: Outlook | None
    final_decision: FinalDecision | None


@dataclass
class AlertPage:
    items: list[ListedAlert]
    next_cursor: str | None


def search(installation: Installation, query: AlertQuery) -> AlertPage:
    queue.catch_up(installation, turns=1)
    zone = installation.policy.timezone
    with BadInput.naming("updated_since"):
        since = times.parse_time(query.updated_since, zone) if query.updated_since else None
    wanted = Search(
        status=query.status,
        order_id=query.order_id and text.order_id(query.order_id),
        phone=query.phone and (phone_key(query.phone, zone) or query.phone),
        agent=query.agent,
        period=Period.parse(query.start, query.end, zone),
        updated_since=since,
    )
    with installation.database.read() as connection:
        found = alert_pages.page(connection, wanted, query.sort, _position(query), query.limit + 1)
    page = found[: query.limit]
    cursor = urlsafe_b64encode(orjson.dumps([query.sort, *page[-1].position])) if page else b""
    return AlertPage(
        [
            ListedAlert(**alerts.named(alert), contact=orjson.loads(c or "null"))
            for alert, c, _ in page
        ],
        next_cursor=cursor.decode().rstrip("=") if len(found) > len(page) else None,
    )


def look_up(installation: Installation, order_id: str) -> AlertInFull:
    queue.catch_up(installation, turns=1)
    with installation.database.read() as connection:
        alert = queue.find(connection, order_id)
    return in_full(installation, alert)


def in_full(installation: Installation, alert: Alert) -> AlertInFull:
    with installation.database.read() as connection:
        row = stored_orders.get(connection, alert.order_id)
        features = alerts.features(connection, alert.order_id)
        events = alerts.history(connection, alert.order_id)
    return AlertInFull(
        **alerts.named(alert),
        contact=orjson.loads(row.contact or "null"),
        order=orders.as_sent(row),
        reasons=_reasons(installation, row, features),
        history=[AlertEvent(alert.created_at, "created"), *events],
        **vars(progress_of(installation, row)),
    )


def _reasons(installation: Installation, row: Any, features: bytes) -> list[Reason]:
    """By the model that scored the order, from the features that it had then."""
    try:
        model = installation.models.load(row.model_version)
        intake = intake_of(installation.models, row.model_version)
    except LatecallError:
        # Without the model's folder there are no reasons, but the call can still be made.
        return []
    order = stored_orders.order_of(row)
    inputs = intake.row(order, installation.zone_of(row.policy_version))
    if not features:
        # The alert was raised after checkout, so it is explained by the conditions of the moment.
        now = outlook.conditions_at(installation, model, pl.Series([times.now()]))
        features = model.scorer.score({n: [value] for n, value in inputs.items()}, now)[1].tobytes()
    as_sent = {
        inputs[name]: sent
        for name, sent in order.fields.items()
        if name in inputs and isinstance(sent, str)
    }
    return [reason.spelt(as_sent) for reason in model.scorer.reasons(features, inputs)]


def _position(query: AlertQuery) -> Position | None:
    if not query.cursor:
        return None
    try:
        sort, key, last_id = _CURSOR.validate_json(urlsafe_b64decode(query.cursor + "=="))
    except ValueError:
        raise BadInput.at("cursor", "is not a next_cursor of this service") from None
    if sort != query.sort:
        raise BadInput.at("cursor", f"belongs to a listing with sort={sort}")
    return key, last_id
