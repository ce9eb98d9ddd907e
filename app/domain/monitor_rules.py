"""The monitor's rules about feeds, calls and outcomes. An alarm needs a large and lasting effect.

`orders` are the recent stored orders with their final decisions. `y_true` is null while pending.
"""

from collections.abc import Callable, Iterator

import polars as pl

from app.domain import intervals
from app.domain.costs import Costs
from app.domain.health import Finding
from app.domain.lateness import ENDED
from app.domain.period import Period
from app.domain.times import DAY, HOUR, Instant, to_text

JUDGED = 14 * DAY
QUIET = 3 * DAY
"""Longer than a weekend."""

_NIGHTLY = 36 * HOUR
_FEWEST_EVENTS = 20
_FEWEST_ALERTS = 10
_SILENT_ORDERS = 50
_FEWEST_LATE = 20
_LEAST_ERROR = 0.2
_STANDARD_ERRORS = 3


def of_outcomes(
    orders: pl.DataFrame, *, watermark: Instant | None, stride: int | None, window: int
) -> Iterator[Finding]:
    """`stride` is the watermark's last step, and `window` the usual time from order to promise."""
    first, latest, last_outcome = orders.select(
        first=pl.min("ordered_at"), latest=pl.max("ordered_at"), last_outcome=ENDED.max()
    ).row(0)
    patience = _patience(window, stride)
    # A feed of empty lists moves the watermark, and so makes every order late.
    silent = orders.filter(ENDED.is_null(), "y_true", pl.col("promised_at") > (last_outcome or 0))
    heard = max(watermark or 0, last_outcome or 0) or first
    if _orders_came(orders, heard + patience) or silent.height >= _SILENT_ORDERS:
        since = {"since": to_text(last_outcome or heard)}
        yield Finding(code="outcomes_stopped", severity="failing", values=since)
    elif latest > (watermark or first) + patience and heard > (watermark or first) + patience:
        yield Finding(code="watermark_stalled", field="complete_through")


def of_events(
    orders: pl.DataFrame,
    *,
    last_event: Instant,
    watermark: Instant | None,
    stride: int | None,
    window: int,
    has_at_least: Callable[[int, Period], bool],
) -> Iterator[Finding]:
    """`watermark` and `stride` are the events' own. `has_at_least` counts a period's events."""
    latest: Instant = orders.select(pl.max("ordered_at")).item()
    # A feed with no watermark does not show its rhythm, so it may be a nightly one.
    patience = _patience(window, stride) if stride else _NIGHTLY
    silence = Period(last_event + 1, max(min(watermark or 0, latest), latest - patience))
    if not last_event + _patience(window, None) < silence.end or last_event < latest - JUDGED:
        return

    def was_busy(ago: int) -> bool:
        return has_at_least(_FEWEST_EVENTS, Period(silence.start - ago, silence.end - ago))

    # Nights and weekends are silent too, so the same hours of earlier days must have had events.
    has_a_past_week = has_at_least(1, Period(0, silence.start - 7 * DAY))
    is_unusual = was_busy(DAY) and (was_busy(7 * DAY) or not has_a_past_week)
    if is_unusual and _orders_came(orders, last_event):
        yield Finding(code="events_stopped", values={"since": to_text(last_event)})


def of_calls(orders: pl.DataFrame, *, patience: float) -> Iterator[Finding]:
    """Whether the alerts have been left alone for longer than `patience`."""
    raised_at = pl.coalesce("final_at", "ordered_at")
    last_worked = raised_at.filter(pl.col("result").is_not_null()).max().fill_null(0)
    untouched = orders.filter("alert", raised_at > last_worked)
    # Nobody can call about the orders of a replayed history, so those alone need weeks.
    could_be_called = untouched.filter(~_came_too_late())
    for alerts, longest in ((could_be_called, patience), (untouched, JUDGED - DAY)):
        first, last = alerts.select(first=raised_at.min(), last=raised_at.max()).row(0)
        if alerts.height >= _FEWEST_ALERTS and last - first > longest:
            values = {"count": f"{alerts.height:,}", "since": to_text(first)}
            yield Finding(code="alerts_unworked", values=values)
            return


def of_arrival(orders: pl.DataFrame) -> Iterator[Finding]:
    """A wrong time zone delays every order alike. The delays of a replayed history differ."""
    arrived_at, delay = pl.col("decided_at"), pl.col("decided_at") - pl.col("ordered_at")
    is_risky = pl.col("checkout_alert") | pl.col("checkout_held_back").is_not_null()
    recent = orders.filter(is_risky, arrived_at > arrived_at.max() - DAY)
    expired = recent.filter(_came_too_late())
    if expired.height < max(_FEWEST_ALERTS, recent.height / 2):
        return
    usual, spread = expired.select(
        usual=delay.median(), spread=delay.quantile(0.75) - delay.quantile(0.25)
    ).row(0)
    if spread <= HOUR:
        values = {"share": f"{expired.height / recent.height:.0%}", "hours": f"{usual / HOUR:.1f}"}
        yield Finding(code="born_expired", severity="failing", values=values)


def of_calibration(orders: pl.DataFrame) -> Iterator[Finding]:
    late, score = pl.col("y_true").cast(pl.Float64), pl.col("y_score")
    alert = pl.col("y_pred") & ~pl.col("short_notice")
    days = _by_day(
        orders,
        count=pl.len(),
        late=late.sum(),
        predicted=score.sum(),
        late_alone=late.filter(~alert).sum(),
        predicted_alone=score.filter(~alert).sum(),
    )

    def exceeds(more: str, less: str) -> bool:
        # In the first week, one bad day could explain less than this.
        factor = 1.5 if days.height >= 7 else 2.5
        high, low, all_late = days.select(pl.sum(more), pl.sum(less), all=pl.sum("late")).row(0)
        # A sharp model leaves few late orders unalerted, and a large factor among few is harmless.
        is_large = high > factor * low + _FEWEST_LATE and high - low > _LEAST_ERROR * all_late
        return is_large and _lasts(days[more] - days[less])

    # Alerts rescue orders, so too few late ones among the alerted say nothing of the model.
    if exceeds("late", "predicted") or exceeds("predicted_alone", "late_alone"):
        real, predicted = days.select(pl.sum("late", "predicted") / pl.sum("count")).row(0)
        rates = {"share": f"{real:.1%}", "usual": f"{predicted:.1%}"}
        yield Finding(code="miscalibrated", values=rates)


def of_saving(orders: pl.DataFrame, costs: Costs) -> Iterator[Finding]:
    """`orders` also has each order's `cost`, `cost_if_never` and `cost_at_random`."""
    days = _by_day(orders, pl.sum("cost", "cost_if_never", "cost_at_random"))
    baseline = min(days["cost_if_never"], days["cost_at_random"], key=lambda daily: daily.sum())
    excess = days["cost"] - baseline
    least = max(0.1 * float(baseline.sum()), _FEWEST_LATE * costs.cost_fn)
    if excess.sum() > least and _lasts(excess):
        amount = {"amount": f"{excess.sum():,.0f} {costs.currency}"}
        yield Finding(code="not_saving", severity="failing", values=amount)


def _patience(window: int, stride: int | None) -> int:
    """Three hours for same-day work, and up to twelve for parcels. A slower feed gets longer."""
    return max(min(max(2 * window, 3 * HOUR), 12 * HOUR), min((stride or 0) * 3 // 2, _NIGHTLY))


def _came_too_late() -> pl.Expr:
    return (pl.col("promised_at") < pl.coalesce("final_at", "decided_at")).fill_null(False)


def _orders_came(orders: pl.DataFrame, after: float) -> bool:
    """A few orders are not enough, because a feed has nothing to report early in the morning."""
    return int((orders["ordered_at"] > after).sum()) >= _FEWEST_LATE


def _by_day(orders: pl.DataFrame, *sums: pl.Expr, **named_sums: pl.Expr) -> pl.DataFrame:
    promise = pl.col("promised_at")
    recent = orders.drop_nulls("y_true").filter(promise > promise.max() - JUDGED)
    return recent.group_by(promise // DAY).agg(*sums, **named_sums)


def _lasts(daily: pl.Series) -> bool:
    """With under three days, the scatter is not known, and the size of the effect decides alone."""
    return (
        len(daily) < 3 or intervals.standard_errors_above_zero(daily.to_numpy()) > _STANDARD_ERRORS
    )
