"""A simulated business to try latecall on: a model, weeks of worked alerts, and live traffic."""

import logging
import random
from dataclasses import replace
from datetime import timedelta
from itertools import count
from threading import Event
from typing import Any

import polars as pl

from app.client import replay
from app.client.order_system import OrderSystem
from app.demo import simulation
from app.domain import schedule, times
from app.domain.alerts import Alert
from app.domain.calls import AlertEvent, Call, Seat
from app.domain.decisions import NEAR_CERTAIN
from app.domain.policy import Policy
from app.domain.times import DAY, MINUTE, SECOND, Instant
from app.errors import LatecallError
from app.ml.data.history import History
from app.ml.training.notices import Feed, looks_at
from app.services.checkout import deciding
from app.services.checkout.scoring import ScoredOrder, ServingModel
from app.services.models import train, versions
from app.services.outcomes import recording
from app.services.shared import alert_log
from app.services.shared.installation import Installation
from app.services.watching import events, watcher
from app.store import alerts

log = logging.getLogger(__name__)

_TRAINING_DAYS = 28
_LIVE_DAYS = 21
_SECONDS_BETWEEN_ORDERS = 8
_FIRST_ORDERS, _FIRST_LATE_ORDERS = 30, 10
_NOTICE = 30 * MINUTE


def set_up(installation: Installation) -> History:
    """Returns the simulated orders, with today's that are still to come."""
    now = times.now()
    days = _TRAINING_DAYS + _LIVE_DAYS
    first_day = times.local_day(now, simulation.TIMEZONE) - timedelta(days=days)
    simulated = simulation.simulate(first_day, days + 1)
    history = replace(simulation.as_history(simulated), events=simulation.events_of(simulated))
    went_live = times.day_start(first_day + timedelta(days=_TRAINING_DAYS), simulation.TIMEZONE)
    trained = train.train(
        installation,
        history.known_at(went_live),
        source="simulated orders",
        notice_minutes=_NOTICE / MINUTE,
    )
    versions.activate(installation, trained.manifest.version, by="demo")
    installation = installation.refreshed()
    placed = history.frame.filter(pl.col("ordered_at").is_between(went_live, now))
    scores = _check_out(installation, history, placed)
    _watch(installation, replace(history, watermark=now), placed.with_columns(y_score=scores))
    since = history.events.filter(pl.col("at").is_between(went_live, now))
    events.record(installation.database, since, now)
    _make_calls(installation, placed, now)
    ended = history.frame.filter(pl.col("delivered_at").is_between(went_live, now))
    recording.record(installation, ended.select("order_id", "delivered_at", "cancelled_at"), now)
    return history


def keep_busy(service: OrderSystem, history: History, stopping: Event) -> None:
    """New orders every few seconds, and their events and deliveries when they happen."""
    now = times.now()
    travelling = history.frame.filter(pl.col("ordered_at") < now, pl.col("delivered_at") > now)
    feed = replay.FeedSender(
        service, travelling, history.events.join(travelling, on="order_id", how="semi")
    )
    today = history.frame.tail(400)
    for turn in count():
        now = times.now()
        apart = ((pl.col("ordered_at") - now + DAY // 2) % DAY - DAY // 2).abs()
        nearest = today.sort(apart).head(_FIRST_ORDERS)
        slowest = today.top_k(_FIRST_LATE_ORDERS, by=pl.col("delivered_at") - pl.col("promised_at"))
        new = nearest.sample(1) if turn else pl.concat([nearest, slowest])
        # The first ones are about to fall due, so that the visitor has calls to make at once.
        shift = now - (
            pl.col("ordered_at") if turn else pl.col("promised_at") - _NOTICE - 15 * SECOND
        )
        new = new.with_columns(
            pl.col("ordered_at", "promised_at", "delivered_at") + shift,
            order_id=pl.format(f"SIM-LIVE-{turn:04}-{{}}", pl.int_range(1, pl.len() + 1)),
        ).filter(pl.col("delivered_at") > now)
        feed.add(new, simulation.events_of(new))
        try:
            feed.post_through(now)
            service.predict([_as_checkout_sends(o) for o in replay.orders_of(new, history.fields)])
        except LatecallError as error:
            log.warning(error.detail)
        if stopping.wait(_SECONDS_BETWEEN_ORDERS):
            return


def _check_out(installation: Installation, history: History, placed: pl.DataFrame) -> pl.Series:
    """Put past orders through checkout's own steps, each at the time that it was placed."""
    serving, zone, now = ServingModel.of(installation.active_model()), history.timezone, times.now()
    sent = [_as_checkout_sends(order) for order in replay.orders_of(placed, history.fields)]
    orders = [serving.intake.read(order, installation.policy, now) for order in sent]
    wanted = serving.moments(orders, now)
    moments = sorted({at for at in wanted if at})
    taken = serving.model.scorer.snapshots(history.frame, moments) if moments else []
    by_moment = dict(zip(moments, taken, strict=True))
    snapshots = [by_moment[at] if at else None for at in wanted]
    scored = [each for each in serving.score(orders, snapshots, zone) if type(each) is ScoredOrder]
    deciding.store(installation, scored, simulated_time=lambda order: order.ordered_at)
    return pl.Series([each.probability for each in scored])


def _watch(installation: Installation, history: History, placed: pl.DataFrame) -> None:
    """Give the watcher the looks that it would have had, each at its own time."""
    model = installation.active_model()
    looks = looks_at(model.scorer, placed, Feed(history), [installation.policy]).sort("at")
    decision_time = schedule.of_each(schedule.decision_time, placed, installation.policy)
    is_due = (
        looks.join(
            placed.select("order_id", decision_time=decision_time),
            on="order_id",
            maintain_order="left",
        )["decision_time"]
        == looks["at"]
    )
    # The other looks would change nothing, and storing them would only delay the start.
    looks = looks.filter(is_due | (looks["late_probability"] >= NEAR_CERTAIN))
    # A transaction holds at most one look at an order, as it does in the live service.
    looks = looks.with_columns(turn=pl.int_range(pl.len()).over("order_id"))
    for same_turn in looks.sort("turn", "at").partition_by("turn"):
        version = pl.lit(model.version)
        watcher.store_looks(
            installation,
            same_turn.select(
                "order_id", "late_probability", model_version=version, simulated_at="at"
            ),
        )


def _make_calls(installation: Installation, placed: pl.DataFrame, now: Instant) -> None:
    delivered = dict(placed.select("order_id", "delivered_at").iter_rows())
    with installation.database.write() as connection:
        changes = [
            (alert, event)
            for alert in alerts.of_orders(connection, list(delivered))
            for event in _calls(installation.policy, alert, delivered[alert.order_id], now)
        ]
        alert_log.record(installation, connection, changes)


def _calls(policy: Policy, alert: Alert, delivered_at: Instant, now: Instant) -> list[AlertEvent]:
    """Most customers are rung within minutes. The last half hour's are left for the visitor."""
    luck = random.Random(alert.order_id)
    agent, at = f"simulated-agent-{luck.randint(1, 4)}", alert.created_at
    end = min(delivered_at, alert.promised_at or delivered_at)
    steps: list[AlertEvent | None] = []
    while alert.status == "open" and luck.random() < 0.93:
        at = max(at, alert.retry_at or 0) + luck.randint(60, 600) * SECOND
        if at > min(end, now - 30 * MINUTE):
            break
        steps.append(alert.claim(Seat(agent), policy, at))
        at += MINUTE
        result: Any = luck.choices(["reached", "no_answer", "dismissed"], [82, 15, 3])[0]
        steps.append(alert.resolve(Seat(agent), Call(result), policy, at))
    if end < now:
        steps.append(alert.close("delivered" if end == delivered_at else "expired", end))
    return [event for event in steps if event]


def _as_checkout_sends(order: dict[str, Any]) -> dict[str, Any]:
    """No Vietnamese number starts with 0100, so a tap in the console rings nobody."""
    number = random.Random(order["order_id"]).randrange(10**6)
    phone = f"0100 {number // 1000:03} {number % 1000:03}"
    places = {name: order[name].title() for name in ("hub", "district")}
    return order | places | {"contact": {"name": f"Khách mô phỏng {number:06}", "phone": phone}}
