"""The monitor's rules about outcomes. An alarm needs an effect that is large and that lasts.

`orders` has each recent order's times, `y_score`, `y_pred` and `y_true` (null while pending).
"""

from collections.abc import Iterator

import polars as pl

from app.domain import intervals
from app.domain.costs import Costs
from app.domain.health import Finding
from app.domain.lateness import ENDED
from app.domain.times import DAY, HOUR, Instant, to_text

JUDGED = 14 * DAY

_SILENT_ORDERS = 50
_FEWEST_LATE = 20
_STANDARD_ERRORS = 3


def of_the_feed(
    orders: pl.DataFrame, *, watermark: Instant | None, stride: int | None, window: int
) -> Iterator[Finding]:
    """`stride` is the watermark's last step, and `window` the usual time from order to promise."""
    first, latest, last_outcome = orders.select(
        first=pl.min("ordered_at"), latest=pl.max("ordered_at"), last_outcome=ENDED.max()
    ).row(0)
    # Hours for same-day work and half a day for parcels; but a nightly feed gets its night.
    patience = max(min(max(2 * window, 3 * HOUR), 12 * HOUR), min((stride or 0) * 1.5, 36 * HOUR))
    # A feed of empty lists moves the watermark, and so makes every order late.
    silent = orders.filter(ENDED.is_null(), "y_true", pl.col("promised_at") > (last_outcome or 0))
    heard = max(watermark or 0, last_outcome or 0) or first
    if _orders_came(orders, heard + patience) or silent.height >= _SILENT_ORDERS:
        since = {"since": to_text(last_outcome or heard)}
        yield Finding(code="outcomes_stopped", severity="failing", values=since)
    elif latest > (watermark or first) + patience and heard > (watermark or first) + patience:
        yield Finding(code="watermark_stalled", field="complete_through")


def of_calibration(orders: pl.DataFrame) -> Iterator[Finding]:
    days = _by_day(orders)

    def exceeds(more: str, less: str) -> bool:
        # In the first week, one bad day could explain less than this.
        factor = 1.5 if days.height >= 7 else 2.5
        is_large = days[more].sum() > factor * days[less].sum() + _FEWEST_LATE  # type: ignore[operator]
        return is_large and _lasts(days[more] - days[less])

    # Alerts rescue orders, so too few late ones among the alerted say nothing of the model.
    if exceeds("late", "predicted") or exceeds("predicted_alone", "late_alone"):
        real, predicted = days.select(pl.sum("late", "predicted") / pl.sum("orders")).row(0)
        rates = {"share": f"{real:.1%}", "usual": f"{predicted:.1%}"}
        yield Finding(code="miscalibrated", values=rates)


def of_saving(orders: pl.DataFrame, costs: Costs, *, can_alert_all: bool) -> Iterator[Finding]:
    days = _by_day(orders)
    late, tp = days["late"], days["tp"]
    baselines = [costs.cost(tp=0, fp=0, fn=late)]
    if can_alert_all:
        baselines.append(costs.cost(tp=late, fp=days["orders"] - late, fn=0))
    baseline = min(baselines, key=lambda daily: daily.sum())
    excess = costs.cost(tp=tp, fp=days["fp"], fn=late - tp) - baseline
    if excess.sum() > max(0.1 * baseline.sum(), _FEWEST_LATE * costs.cost_fn) and _lasts(excess):
        amount = {"amount": f"{excess.sum():,.0f} {costs.currency}"}
        yield Finding(code="not_saving", severity="failing", values=amount)


def _orders_came(orders: pl.DataFrame, after: float) -> bool:
    """More than the first few of a morning, before which a feed may have had nothing to say."""
    return int((orders["ordered_at"] > after).sum()) >= _FEWEST_LATE


def _by_day(orders: pl.DataFrame) -> pl.DataFrame:
    late, alert, score = pl.col("y_true").cast(pl.Float64), pl.col("y_pred"), pl.col("y_score")
    promise = pl.col("promised_at")
    recent = orders.drop_nulls("y_true").filter(promise > promise.max() - JUDGED)
    return recent.group_by(promise // DAY).agg(
        orders=pl.len(),
        late=late.sum(),
        predicted=score.sum(),
        late_alone=late.filter(~alert).sum(),
        predicted_alone=score.filter(~alert).sum(),
        tp=late.filter(alert).sum(),
        fp=(1 - late).filter(alert).sum(),
    )


def _lasts(daily: pl.Series) -> bool:
    """With too few days to see them scatter, the size of the effect has to do."""
    return (
        len(daily) < 3 or intervals.standard_errors_above_zero(daily.to_numpy()) > _STANDARD_ERRORS
    )
