"""A simulated business to try latecall on: a model, weeks of worked alerts, and live traffic."""

import logging
import random
from datetime import timedelta
from itertools import count
from threading import Event
from typing import Any

import polars as pl

from app.client import replay
from app.client.order_system import OrderSystem
from app.demo import simulation
from app.domain import times
from app.domain.alerts import Alert, AlertEvent
from app.domain.policy import Policy
from app.domain.times import DAY, MINUTE, SECOND, Instant
from app.errors import LatecallError
from app.ml.data.history import History
from app.services.calls import queue
from app.services.checkout import deciding
from app.services.checkout.scoring import ScoredOrder, ServingModel, snapshot_of_each
from app.services.models import train, versions
from app.services.outcomes import recording
from app.services.shared.installation import Installation
from app.store import alerts

log = logging.getLogger(__name__)

_TRAINING_DAYS = 42
_LIVE_DAYS = 21
_SECONDS_BETWEEN_ORDERS = 8
_FIRST_ORDERS = 30


def set_up(installation: Installation) -> History:
    """Returns the simulated orders, with today's that are still to come."""
    now = times.now()
    days = _TRAINING_DAYS + _LIVE_DAYS
    first_day = times.local_day(now, simulation.TIMEZONE) - timedelta(days=days)
    history = simulation.as_history(simulation.simulate(first_day, days + 1))
    went_live = times.day_start(first_day + timedelta(days=_TRAINING_DAYS), simulation.TIMEZONE)
    trained = train.train(installation, history.known_at(went_live), source="simulated orders")
    versions.activate(installation, trained.manifest.version, by="demo")
    installation = installation.refreshed()
    placed = history.frame.filter(pl.col("ordered_at").is_between(went_live, now))
    _check_out(installation, history, placed)
    _make_calls(installation, placed, now)
    ended = history.frame.filter(pl.col("delivered_at").is_between(went_live, now))
    recording.record(installation, ended.select("order_id", "delivered_at", "cancelled_at"), now)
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


def _check_out(installation: Installation, history: History, placed: pl.DataFrame) -> None:
    """Put past orders through checkout's own steps, each at the time that it was placed."""
    serving, zone, now = ServingModel.of(installation.active_model()), history.timezone, times.now()
    sent = [_as_checkout_sends(order) for order in replay.orders_of(placed, history.fields)]
    orders = [serving.intake.read(order, installation.policy, now) for order in sent]
    wanted = serving.snapshot_times(orders, now)
    moments = sorted(set(wanted.values()))
    taken = serving.model.scorer.snapshots(history.frame, moments) if moments else []
    snapshots = snapshot_of_each(orders, wanted, dict(zip(moments, taken, strict=True)))
    scored = [each for each in serving.score(orders, snapshots, zone) if type(each) is ScoredOrder]
    deciding.store(installation, scored, simulated_time=lambda order: order.ordered_at)


def _make_calls(installation: Installation, placed: pl.DataFrame, now: Instant) -> None:
    delivered = dict(placed.select("order_id", "delivered_at").iter_rows())
    with installation.database.write() as connection:
        changes = [
            (alert, event)
            for alert in alerts.of_orders(connection, list(delivered))
            for event in _calls(installation.policy, alert, delivered[alert.order_id], now)
        ]
        queue.record(installation, connection, changes)


def _calls(policy: Policy, alert: Alert, delivered_at: Instant, now: Instant) -> list[AlertEvent]:
    """Most customers are rung within minutes. The last half hour's are left for the visitor."""
    luck = random.Random(alert.order_id)
    agent, at = f"simulated-agent-{luck.randint(1, 4)}", alert.created_at
    end = min(delivered_at, alert.promised_at or delivered_at)
    events: list[AlertEvent | None] = []
    while alert.status == "open" and luck.random() < 0.93:
        at = max(at, alert.retry_at or 0) + luck.randint(60, 600) * SECOND
        if at > min(end, now - 30 * MINUTE):
            break
        events.append(alert.claim(agent, policy, at))
        at += MINUTE
        result: Any = luck.choices(["reached", "no_answer", "dismissed"], [82, 15, 3])[0]
        events.append(alert.resolve(agent, result, policy, at))
    if end < now:
        events.append(alert.close("delivered" if end == delivered_at else "expired", end))
    return [event for event in events if event]


def _as_checkout_sends(order: dict[str, Any]) -> dict[str, Any]:
    """No Vietnamese number starts with 0100, so a tap in the console rings nobody."""
    number = random.Random(order["order_id"]).randrange(10**6)
    phone = f"0100 {number // 1000:03} {number % 1000:03}"
    places = {name: order[name].title() for name in ("hub", "district")}
    return order | places | {"contact": {"name": f"Khách mô phỏng {number:06}", "phone": phone}}
