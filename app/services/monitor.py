"""Is the model still right, and is the data still arriving?

Time is told by the latest order, not by the clock, so a replayed history is judged as it was lived.
"""

from collections.abc import Iterator

import polars as pl

from app.domain import intervals, times
from app.domain.health import Expected, Finding, Health, state_of
from app.domain.period import Period
from app.domain.times import DAY, HOUR, Instant
from app.errors import LatecallError
from app.ml.drift import FEWEST_ORDERS
from app.ml.manifest import Manifest
from app.ml.reading import stored_fields
from app.services import outbox, report
from app.services.installation import Installation
from app.store import periods, refusals, state

CHECK_EVERY = 5 * times.MINUTE

_MOST_ORDERS = 200_000
_FIELD_SAMPLE = 2000
_OUTCOME_DAYS = 14
_FEWEST_LATE = 20
_SURE = 3
_ENDED = pl.coalesce("delivered_at", "cancelled_at")


def check(site: Installation) -> Health:
    """A change of state is stored, and sent to the webhooks that ask for it."""
    now = times.now()
    findings, expected = _examine(site, now)
    health = Health(
        state=state_of(findings),
        findings=sorted(findings, key=lambda finding: finding.severity),
        checked_at=now,
        model_version=site.current.model_version,
        watermark=site.current.watermark,
        expected=expected,
    )
    with site.database.write() as connection:
        before = state.read(connection)
        if before.health_checked_at <= now:
            state.change(connection, health=health.state, health_checked_at=now)
            if before.health != health.state:
                news = health.model_dump(mode="json", exclude={"expected"})
                news["previous_state"] = before.health
                outbox.publish(connection, site.current, "health.changed", [news], now)
    return health


def is_due(site: Installation) -> bool:
    with site.database.read() as connection:
        return bool(state.read(connection).health_checked_at < times.now() - CHECK_EVERY)


def _examine(site: Installation, now: Instant) -> tuple[list[Finding], Expected | None]:
    findings = list(_refusals(site, now))
    try:
        manifest = site.active_model().manifest
    except LatecallError as error:
        return [Finding(code="no_model", message=error.detail, severity="failing"), *findings], None
    with site.database.read() as connection:
        last = periods.latest(connection, FEWEST_ORDERS, ["ordered_at", "decided_at"])
        affordable = periods.start_of_last(connection, _MOST_ORDERS)
    if last.is_empty():
        return findings, None
    latest: Instant = max(last["ordered_at"])
    if now - last["decided_at"][0] > 2 * DAY:
        message = f"No order has come since {times.to_text(last['decided_at'][0])}. Check checkout."
        findings.append(Finding(code="orders_stopped", message=message))
    if last.height == FEWEST_ORDERS:
        findings += _drift(site, manifest, Period(min(latest - DAY, *last["ordered_at"])))

    window = manifest.usual_window or DAY
    start = max(latest - _OUTCOME_DAYS * DAY - 2 * window, affordable)
    orders = report.decisions(site, Period(start)).frame.filter(~pl.col("withdrawn"))
    feed = list(_outcome_feed(site, orders, latest, window))
    # Without its outcomes every order looks late, which is no fault of the model's.
    findings += feed or _performance(site, orders.drop_nulls("y_true"))
    pending = orders.filter(pl.col("y_true").is_null())
    expected = Expected.of(
        y_score=pending["y_score"].to_numpy(),
        y_pred=pending["y_pred"].to_numpy(),
        costs=site.policy.costs,
    )
    return findings, expected if pending.height else None


def _refusals(site: Installation, now: Instant) -> Iterator[Finding]:
    with site.database.read() as connection:
        refused = refusals.since(connection, now - 3 * HOUR)
        accepted = periods.latest(connection, 10_000, ["decided_at"]) if refused else None
    for field, count in refused.items():
        assert accepted is not None
        share = count / (count + int((accepted["decided_at"] >= now - 3 * HOUR).sum()))
        if count >= 3 and share >= 0.01:
            yield Finding(
                code="orders_refused",
                field=field,
                severity="failing" if share >= 0.2 else "warning",
                message=f"{count:,} orders were refused in the last three hours over {field}. "
                "They got no score. The 422 answers tell the order system what to correct.",
            )


def _drift(site: Installation, manifest: Manifest, day: Period) -> Iterator[Finding]:
    with site.database.read() as connection:
        sample = periods.sample(connection, day, ["fields"], _FIELD_SAMPLE)
    recent = stored_fields(sample["fields"], manifest.fields, site.policy.timezone)
    for field in manifest.fields if sample.height else ():
        if drift := manifest.usual[field.name].drift(field, recent[field.name]):
            yield Finding(code=drift.code, field=field.name, message=drift.message)


def _outcome_feed(
    site: Installation, orders: pl.DataFrame, latest: Instant, window: int
) -> Iterator[Finding]:
    with site.database.read() as connection:
        stride = state.read(connection).watermark_stride or 0
    patience = max(min(max(2 * window, 3 * HOUR), 12 * HOUR), min(stride * 3 // 2, 36 * HOUR))
    watermark = site.current.watermark
    first, last_outcome = orders.select(pl.min("ordered_at"), _ENDED.max()).row(0)
    if first is None:
        return
    heard = max(watermark or 0, last_outcome or 0) or first
    overdue = orders.filter(
        _ENDED.is_null(), pl.col("y_true"), pl.col("promised_at") > (last_outcome or 0)
    )
    if latest - heard > patience or overdue.height >= FEWEST_ORDERS:
        since = times.to_text(last_outcome or heard)
        yield Finding(
            code="outcomes_stopped",
            severity="failing",
            message=f"No outcome has come since {since}, while orders still do. Until the order "
            "system posts to /outcomes again, reports stand still and scores lack live conditions.",
        )
    elif latest - (watermark or first) > patience:
        yield Finding(
            code="watermark_stalled",
            field="complete_through",
            message="Outcomes come, but complete_through does not move. Send it with each full "
            "list: without it, undelivered orders stay pending and scores lack live conditions.",
        )


def _performance(site: Installation, labelled: pl.DataFrame) -> Iterator[Finding]:
    """Each alarm needs an effect that is large, and that holds from day to day."""
    recent = labelled.filter(pl.col("promised_at") > pl.max("promised_at") - _OUTCOME_DAYS * DAY)
    late, alert, score = pl.col("y_true").cast(pl.Float64), pl.col("y_pred"), pl.col("y_score")
    costs = site.policy.costs
    # Alerts rescue orders, so too few late ones among the alerted proves nothing of the model.
    days = recent.group_by(pl.col("ordered_at") // DAY).agg(
        orders=pl.len(),
        late=late.sum(),
        predicted=score.sum(),
        late_alone=late.filter(~alert).sum(),
        predicted_alone=score.filter(~alert).sum(),
        tp=late.filter(alert).sum(),
        fp=(1 - late).filter(alert).sum(),
    )
    total = days.sum().row(0, named=True)

    def holds(daily: pl.Expr) -> bool:
        values = days.select(daily).to_series().to_numpy()
        # Too few days to see them scatter: then the effect's size alone has to do.
        return len(values) < 3 or intervals.standard_errors_above_zero(values) > _SURE

    def exceeds(more: str, less: str) -> bool:
        is_large = total[more] > 1.5 * total[less] + _FEWEST_LATE
        many_days = days.height >= 7 or total[more] > 2.5 * total[less] + _FEWEST_LATE
        return is_large and many_days and holds(pl.col(more) - pl.col(less))

    if days.is_empty():
        return
    if exceeds("late", "predicted") or exceeds("predicted_alone", "late_alone"):
        real, predicted = total["late"] / total["orders"], total["predicted"] / total["orders"]
        yield Finding(
            code="miscalibrated",
            message=f"{real:.1%} of recent orders were late, where the model expected "
            f"{predicted:.1%}. Train again on the stored orders, and compare the two models.",
        )
    tp, fp, all_late = pl.col("tp"), pl.col("fp"), pl.col("late")
    cost = costs.cost(tp=tp, fp=fp, fn=all_late - tp)
    never, always = (
        costs.cost_fn * all_late,
        costs.cost(tp=all_late, fp=pl.col("orders") - all_late, fn=0),
    )
    spent, *baselines = days.select(a=cost.sum(), b=never.sum(), c=always.sum()).row(0)
    baseline = never if baselines[0] <= baselines[1] else always
    excess = spent - min(baselines)
    large = excess > max(0.1 * min(baselines), _FEWEST_LATE * costs.cost_fn)
    if large and site.policy.daily_capacity is None and holds(cost - baseline):
        yield Finding(
            code="not_saving",
            severity="failing",
            message=f"Recent alerts cost {excess:,.0f} {costs.currency} more than having no model. "
            "Check the threshold, and train again. Alerts that rescue orders look needless here; "
            "a control group tells the two apart.",
        )
