"""A simulated business to try latecall on: a model, weeks of worked alerts, and live traffic."""

import logging
import random
from datetime import timedelta
from itertools import count
from threading import Event
from typing import Any

import orjson
import polars as pl

from app.client import replay
from app.client.order_system import OrderSystem
from app.demo import simulation
from app.domain import times
from app.domain.alerts import Alert
from app.domain.alerts import Event as AlertEvent
from app.domain.times import DAY, MINUTE, SECOND, Instant
from app.errors import LatecallError
from app.ml.data.history import History
from app.services.checkout.deciding import new_alert, phone_of
from app.services.checkout.intake import Intake
from app.services.models import train, versions
from app.services.outcomes import recording
from app.services.shared.installation import Installation
from app.store import alerts, orders
from app.store.alerts import Raised
from app.store.orders import Decided, Outcome

log = logging.getLogger(__name__)

_TRAINING_DAYS = 42
_LIVE_DAYS = 21
_SECONDS_BETWEEN_ORDERS = 8
_FIRST_ORDERS = 30


def set_up(site: Installation) -> History:
    """Returns the simulated orders, with today's that are still to come."""
    now = times.now()
    days = _TRAINING_DAYS + _LIVE_DAYS
    first_day = times.local_day(now, simulation.TIMEZONE) - timedelta(days=days)
    history = simulation.as_history(simulation.simulate(first_day, days + 1))
    went_live = times.day_start(first_day + timedelta(days=_TRAINING_DAYS), simulation.TIMEZONE)
    trained = train.train(site, history.known_at(went_live), source="simulated orders")
    versions.activate(site, trained.manifest.version, by="demo")
    _live_through(site, history, went_live, now)
    ended = history.frame.filter(pl.col("delivered_at").is_between(went_live, now))
    recording.record(site, ended.select("order_id", "delivered_at", "cancelled_at"), now)
    return history


def keep_busy(service: OrderSystem, history: History, stopping: Event) -> None:
    """New orders every few seconds, like those of this time of day, and deliveries as they fall."""
    now = times.now()
    travelling = history.frame.filter(pl.col("ordered_at") < now, pl.col("delivered_at") > now)
    today = history.frame.tail(400)
    for turn in count():
        now = times.now()
        apart = ((pl.col("ordered_at") - now + DAY // 2) % DAY - DAY // 2).abs()
        new = today.sort(apart).head(40).sample(1 if turn else _FIRST_ORDERS)
        new = new.with_columns(
            pl.col("ordered_at", "promised_at", "delivered_at") + now - pl.col("ordered_at"),
            order_id=pl.format(f"SIM-LIVE-{turn:04}-{{}}", pl.int_range(1, pl.len() + 1)),
        )
        arrived = pl.col("delivered_at") <= now
        try:
            service.post_outcomes(replay.outcomes_of(travelling.filter(arrived)), now)
            service.predict([_as_checkout_sends(o) for o in replay.orders_of(new, history.fields)])
            travelling = pl.concat([travelling.filter(~arrived), new])
        except LatecallError as error:
            log.warning(error.detail)
        if stopping.wait(_SECONDS_BETWEEN_ORDERS):
            return


def _live_through(site: Installation, history: History, start: Instant, now: Instant) -> None:
    """Store what checkout and the call centre would have stored, each at its own time."""
    model, policy = site.active_model(), site.policy
    intake, frame = Intake(model.manifest), history.frame
    placed = frame.filter(pl.col("ordered_at").is_between(start, now))
    sent = replay.orders_of(placed, history.fields)
    read = [intake.read(_as_checkout_sends(order), policy.timezone, now) for order in sent]
    as_of = [model.as_of(order.ordered_at, now) for order in read]
    moments = sorted({moment for moment in as_of if moment})
    taken = dict(zip(moments, model.snapshots(frame, moments) if moments else (), strict=True))
    scores, features = model.score(intake.columns(read)[0], [taken.get(at or 0) for at in as_of])

    decisions, raised, events = [], [], []
    for order, score, row, delivered_at in zip(
        read, scores.tolist(), features, placed["delivered_at"], strict=True
    ):
        contact = orjson.dumps(order.contact).decode()
        decided = Decided(
            str(order.order_id), order.ordered_at, order.promised_at, order.ordered_at, score,
            policy.effective_threshold, None, site.current.policy_version, model.version, None,
            order.stored, contact,
        )  # fmt: skip
        decisions.append(decided)
        if decided.alert:
            alert = new_alert(decided, Outcome(None, None), policy, order.ordered_at)
            events += [(alert, event) for event in _worked(site, alert, delivered_at, now)]
            raised.append(Raised(alert, phone_of(contact, policy), row.tobytes()))
    with site.database.write() as connection:
        orders.add(connection, decisions, {})
        alerts.add(connection, raised)
        alerts.add_events(connection, events)


def _worked(
    site: Installation, alert: Alert, delivered_at: Instant, now: Instant
) -> list[AlertEvent]:
    """Most customers are rung within minutes. The last half hour's are left for the visitor."""
    luck = random.Random(alert.order_id)
    agent, at = f"simulated-agent-{luck.randint(1, 4)}", alert.created_at
    end = min(delivered_at, alert.promised_at or delivered_at)
    events: list[AlertEvent | None] = []
    while alert.status == "open" and luck.random() < 0.93:
        at = max(at, alert.retry_at or 0) + luck.randint(60, 600) * SECOND
        if at > min(end, now - 30 * MINUTE):
            break
        events.append(alert.claim(agent, site.policy, at))
        at += MINUTE
        result: Any = luck.choices(["reached", "no_answer", "dismissed"], [82, 15, 3])[0]
        events.append(alert.resolve(agent, result, site.policy, at))
    if end < now:
        events.append(alert.close("delivered" if end == delivered_at else "expired", end))
    made = [event for event in events if event]
    alert.updated_at = made[-1].at if made else alert.created_at
    return made


def _as_checkout_sends(order: dict[str, Any]) -> dict[str, Any]:
    """No Vietnamese number starts with 0100, so a tap in the console rings nobody."""
    number = random.Random(order["order_id"]).randrange(10**6)
    phone = f"0100 {number // 1000:03} {number % 1000:03}"
    places = {name: order[name].title() for name in ("hub", "district")}
    return order | places | {"contact": {"name": f"Khách mô phỏng {number:06}", "phone": phone}}
