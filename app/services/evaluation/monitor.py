"""Is the model still right, and is the data still arriving?

Time is told by the latest order, not by the clock, so a replayed history is judged as it was lived.
"""

from collections.abc import Iterator

import polars as pl

from app.domain import monitor_rules, times
from app.domain.health import Expected, Finding, Health, state_of
from app.domain.period import Period
from app.domain.times import DAY, HOUR, Instant
from app.errors import LatecallError
from app.ml.reading.stored_json import stored_fields
from app.ml.registry.drift import FEWEST_ORDERS
from app.ml.registry.manifest import Manifest
from app.services.evaluation import report
from app.services.shared import outbox
from app.services.shared.installation import Installation
from app.store import periods, refusals, state

CHECK_EVERY = 5 * times.MINUTE

_MOST_ORDERS = 200_000
_FIELD_SAMPLE = 2000
_REFUSALS_COUNT_FOR = 3 * HOUR
# Longer than a weekend.
_QUIET = 3 * DAY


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
        stride = state.read(connection).watermark_stride
    if last.is_empty():
        return findings, None
    latest: Instant = max(last["ordered_at"])
    if now - last["decided_at"][0] > _QUIET:
        since = {"since": times.to_text(last["decided_at"][0])}
        findings.append(Finding(code="orders_stopped", values=since))
    if last.height == FEWEST_ORDERS:
        findings += _drift(installation, manifest, Period(min(latest - DAY, *last["ordered_at"])))

    window, policy = manifest.usual_window or DAY, installation.policy
    start = max(latest - monitor_rules.JUDGED - 2 * window, affordable)
    orders = report.decisions(installation, Period(start)).frame.filter(~pl.col("withdrawn"))
    if orders.is_empty():
        return findings, None
    watermark = installation.state.watermark
    # Without its outcomes every order looks late, which is no fault of the model's.
    findings += list(
        monitor_rules.of_the_feed(orders, watermark=watermark, stride=stride, window=window)
    ) or [
        *monitor_rules.of_calibration(orders),
        *monitor_rules.of_saving(orders, policy.costs, can_alert_all=policy.daily_capacity is None),
    ]
    y_score, y_pred = orders.filter(pl.col("y_true").is_null()).select("y_score", "y_pred")
    if y_score.is_empty():
        return findings, None
    costs = policy.costs
    return findings, Expected.of(y_score=y_score.to_numpy(), y_pred=y_pred.to_numpy(), costs=costs)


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
