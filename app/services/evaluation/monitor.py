"""Is the model still right, and is the data still arriving?

The newest order gives the time, and not the clock, so that a replayed history can be judged too.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from app.domain import monitor_rules, times
from app.domain.costs import PRICES
from app.domain.evaluation import random_calls
from app.domain.health import Expected, Finding, Health, state_of
from app.domain.period import Period
from app.domain.times import DAY, HOUR, Instant
from app.errors import LatecallError
from app.ml.reading.stored_json import stored_fields
from app.ml.registry.drift import FEWEST_ORDERS
from app.ml.registry.manifest import Manifest
from app.services.evaluation import stored_decisions
from app.services.evaluation.judging import Judging
from app.services.evaluation.schemas import EvaluationOptions
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.store import events, periods, refusals, state

CHECK_EVERY = 5 * times.MINUTE

_MOST_ORDERS = 200_000
_FIELD_SAMPLE = 2000
_REFUSALS_COUNT_FOR = 3 * HOUR


def check(installation: Installation) -> Health:
    """A change of state is stored, and sent to the webhooks that ask for it."""
    now = times.now()
    findings, expected = _examine(installation, now)
    health = Health(
        state=state_of(findings),
        findings=sorted(findings, key=lambda finding: finding.severity),
        checked_at=now,
        model_version=installation.state.model_version,
        watermark=installation.state.watermark,
        expected=expected,
    )
    with installation.database.write() as connection:
        before = state.read(connection)
        if before.health_checked_at <= now:
            state.change(connection, health=health.state, health_checked_at=now)
            if before.health != health.state:
                news = health.model_dump(mode="json", exclude={"expected"})
                news["previous_state"] = before.health
                outbox.publish(
                    connection, installation.state.webhooks, "health.changed", [news], now
                )
    return health


def is_due(installation: Installation) -> bool:
    with installation.database.read() as connection:
        return bool(state.read(connection).health_checked_at < times.now() - CHECK_EVERY)


def _examine(installation: Installation, now: Instant) -> tuple[list[Finding], Expected | None]:
    findings = list(_refusals(installation, now))
    if not (version := installation.state.model_version):
        return [Finding(code="no_model", severity="failing")], None
    try:
        manifest = installation.models.load(version).manifest
    except LatecallError:
        damaged = Finding(code="model_damaged", severity="failing", values={"version": version})
        return [damaged, *findings], None
    with installation.database.read() as connection:
        last = periods.latest(connection, FEWEST_ORDERS, ["ordered_at", "decided_at"])
        affordable = periods.start_of_last(connection, _MOST_ORDERS)
        latest = periods.last_placed(connection)
    if latest is None:
        return findings, None
    if now - last["decided_at"][0] > monitor_rules.QUIET:
        since = {"since": times.to_text(last["decided_at"][0])}
        findings.append(Finding(code="orders_stopped", values=since))
    if last.height == FEWEST_ORDERS:
        findings += _drift(installation, manifest, Period(min(latest - DAY, *last["ordered_at"])))

    window = manifest.usual_window or DAY
    start = max(latest - monitor_rules.JUDGED - 2 * window, affordable)
    batch = stored_decisions.in_period(installation, Period(start), ["decided_at"])
    batch.frame = batch.frame.filter(~pl.col("withdrawn"))
    if batch.frame.is_empty():
        return findings, None
    judging = Judging(installation.policy, batch, EvaluationOptions())
    findings += monitor_rules.of_arrival(batch.frame)
    if not stored_decisions.calls_are_assumed(installation, batch.frame):
        # The orders that are read of a very busy business may cover less than a weekend.
        patience = min(monitor_rules.QUIET, 0.9 * (latest - start))
        findings += monitor_rules.of_calls(batch.frame, patience=patience)
    findings += _feeds_and_outcomes(installation, judging, window, now)
    return findings, _expected(judging)


def _feeds_and_outcomes(
    installation: Installation, judging: Judging, window: int, now: Instant
) -> list[Finding]:
    orders, findings = judging.orders, list[Finding]()
    with installation.database.read() as connection:
        feeds = state.read(connection)
        if last_event := events.latest(connection, now):
            findings += monitor_rules.of_events(
                orders,
                last_event=last_event,
                watermark=feeds.events_watermark,
                stride=feeds.events_watermark_stride,
                window=window,
                has_at_least=partial(events.has_at_least, connection),
            )
    of_outcomes = monitor_rules.of_outcomes(
        orders, watermark=installation.state.watermark, stride=feeds.watermark_stride, window=window
    )
    # Without its outcomes every order looks late, so the model is not judged then.
    return findings + (list(of_outcomes) or list(_of_the_model(judging)))


def _of_the_model(judging: Judging) -> Iterator[Finding]:
    orders = judging.decided[0].drop_nulls("y_true")
    batch = judging.labelled(orders)
    everyone, at_random = np.ones(orders.height, np.bool_), random_calls(batch, None)
    orders = orders.with_columns(
        cost=batch.cost_of_each(orders["y_pred"].to_numpy()),
        cost_if_never=batch.cost_of_each(~everyone),
        cost_at_random=batch.cost_of_each(everyone if at_random is None else at_random),
    )
    yield from monitor_rules.of_calibration(orders)
    yield from monitor_rules.of_saving(orders, batch.costs)


def _expected(judging: Judging) -> Expected | None:
    pending = judging.orders.filter(pl.col("y_true").is_null())
    if pending.is_empty():
        return None
    decided = pending.filter(~pl.col("waiting")).with_columns(map(judging.price, PRICES))
    return Expected.of(
        y_score=decided["late_probability"].fill_null(0).to_numpy(),
        y_pred=decided["y_pred"].to_numpy(),
        prices={name: decided[name].to_numpy() for name in PRICES},
        waiting=pending.height - decided.height,
    )


def _refusals(installation: Installation, now: Instant) -> Iterator[Finding]:
    with installation.database.read() as connection:
        refused = refusals.since(connection, now - _REFUSALS_COUNT_FOR)
        decided_at = periods.latest(connection, 10_000 if refused else 0, ["decided_at"])
    accepted = int((decided_at.to_series() >= now - _REFUSALS_COUNT_FOR).sum())
    for field, count in refused.items():
        share = count / (count + accepted)
        if count >= 3 and share >= 0.01:
            yield Finding(
                code="orders_refused",
                field=field,
                severity="failing" if share >= 0.2 else "warning",
                values={"count": f"{count:,}"},
            )


def _drift(installation: Installation, manifest: Manifest, day: Period) -> Iterator[Finding]:
    with installation.database.read() as connection:
        sample = periods.sample(connection, day, ["fields"], _FIELD_SAMPLE)
    recent = stored_fields(sample["fields"], manifest.fields, installation.policy.timezone)
    for field in manifest.fields if sample.height else ():
        if finding := manifest.usual[field.name].drift(field, recent[field.name]):
            yield finding
