"""What the watcher would have decided on past orders.

It knows only what was known at each look, and applies the live watcher's schedule and rule. Storing
takes no time here, so it decides at the decision time itself, as the rule that it is compared with
does. The live watcher starts up to two minutes sooner.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from app.domain import schedule
from app.domain.costs import PRICES
from app.domain.decisions import NEAR_CERTAIN, WatchStatus, counts_as_alert, decide
from app.domain.lateness import ENDED
from app.domain.orders import Order
from app.domain.outlook import open_until, probability_now
from app.domain.pacing import SimulatedBudget
from app.domain.policy import Policy
from app.domain.times import DAY, day_start
from app.ml.data.history import History
from app.ml.features.timeline import as_past
from app.ml.scoring.protocol import Scorer

_ALERTS = pl.Schema({"order_id": pl.String, "alerted_at": pl.Int64, "short_notice": pl.Boolean})


@dataclass(frozen=True)
class Feed:
    """How a history's outcomes and events would have reached the service."""

    history: History
    every: int | None = None
    """The time between two posts, counted from local midnight. None means at once."""

    def watermark(self, at: pl.Expr) -> pl.Expr:
        if not self.every:
            return at
        midnight = day_start(date(2000, 1, 1), self.history.timezone)
        return at - (at - midnight) % self.every

    def shows_open(self, at: pl.Expr) -> pl.Expr:
        """False too for a time after the history's end, of which nothing is known."""
        has_ended = (self.watermark(at) >= ENDED).fill_null(False)
        return ~has_ended & (at <= (self.history.watermark or 0))

    def _events_watermark(self, posted_at: pl.Series) -> pl.Series:
        """Null where no event at all had come for a day, as in weeks that were exported without."""
        times = self.history.events["at"].sort()
        came = times.search_sorted(posted_at, "right") > times.search_sorted(posted_at - DAY)
        return pl.select(pl.when(came).then(posted_at)).to_series()

    def outlook(self, scorer: Scorer, looks: pl.DataFrame, *, arrival: bool) -> pl.DataFrame:
        """`looks` are orders, each with a time `at` and checkout's probability `y_score`."""
        history, watermark = self.history, self.watermark(pl.col("at"))
        looks = looks.with_columns(
            as_of=open_until(pl.col("at"), watermark),
            events_through=self._events_watermark(looks.select(watermark).to_series()),
            late_probability=pl.lit(None, pl.Float64),
            expected_at=pl.lit(None, pl.Int64),
            expected_by=pl.lit(None, pl.Int64),
        )
        if scorer.can_look_again and looks.height:
            known = (history.events, as_past(history), history.watermark)
            looks = looks.with_columns(scorer.outlook_frame(looks, *known, arrival=arrival))
        fresh, at_checkout = pl.col("late_probability"), pl.col("y_score")
        return looks.with_columns(
            late_probability=probability_now(fresh=fresh, at_checkout=at_checkout)
        )


def looks_at(
    scorer: Scorer, orders: pl.DataFrame, feed: Feed, policies: Sequence[Policy]
) -> pl.DataFrame:
    """`order_id`, `at` and `late_probability` of every later look under any of the policies.

    `orders` are rows of the history, with checkout's probability as `y_score`.
    """
    watching = [policy for policy in policies if policy.notice]
    moments = [
        pl.lit(schedule.of_each(schedule.decision_time, orders, policy)) for policy in watching
    ]
    moments += _routine_looks() if watching else []
    at, place = pl.col("at"), pl.int_range(pl.len()).alias("place")
    core = orders.select(place, "ordered_at", "promised_at", "delivered_at", "cancelled_at")
    wanted = (
        core.with_columns(at=pl.concat_list(pl.col("ordered_at"), *moments).list.unique())
        .explode("at")
        .filter(at > pl.col("ordered_at"), feed.shows_open(at))
    )
    looks = orders[wanted["place"]].with_columns(wanted["at"])
    return feed.outlook(scorer, looks, arrival=False).select("order_id", "at", "late_probability")


def decide_all(
    orders: pl.DataFrame, looks: pl.DataFrame, feed: Feed, policy: Policy
) -> pl.DataFrame:
    """The orders, which have `y_true` and `y_score`, as this policy would have decided them.

    `y_score` becomes the probability at the decision time, or 0 for an order that had ended, and
    checkout's moves to `checkout_probability`. It adds `y_pred`, `alerted_at` and `short_notice`,
    and `y_open`: whether the order was still open at its decision time.
    """
    orders = orders.with_columns(
        *(pl.lit(None, pl.Float64).alias(name) for name in PRICES if name not in orders),
        decision_time=schedule.of_each(schedule.decision_time, orders, policy),
        checkout_probability="y_score",
    )
    at, probability = pl.col("at"), pl.col("late_probability")
    is_due = at == pl.col("decision_time")
    at_checkout = orders.select("order_id", at="ordered_at", late_probability="y_score")
    moments = pl.concat([at_checkout, looks] if policy.notice else [at_checkout]).join(
        orders.select("order_id", "ordered_at", "promised_at", "decision_time", *PRICES),
        on="order_id",
    )
    is_scheduled = pl.any_horizontal(
        at == each for each in [pl.col("ordered_at"), *_routine_looks()]
    )
    # No other look can be final, so the rule need not be asked about it.
    decisive = moments.filter(is_due | (is_scheduled & (probability >= NEAR_CERTAIN)))
    timely = moments.filter(is_due).select("order_id", y_score=probability)
    return (
        orders.drop("y_score")
        .join(timely, on="order_id", how="left", maintain_order="left")
        .join(_alerts(decisive, policy), on="order_id", how="left", maintain_order="left")
        .with_columns(pl.col("y_score").fill_null(0), pl.col("short_notice").fill_null(False))
        .with_columns(
            y_pred=counts_as_alert(
                pl.col("alerted_at").is_not_null(), pl.col("short_notice"), pl.col("y_true")
            ),
            y_open=feed.shows_open(pl.col("decision_time")),
        )
    )


def _routine_looks() -> list[pl.Expr]:
    """As `schedule.routine_look` gives them, for a whole frame."""
    window = pl.col("promised_at") - pl.col("ordered_at")
    return [pl.col("ordered_at") + (window * share).cast(pl.Int64) for share in schedule.LOOKS]


def _alerts(moments: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    budget = None if policy.daily_capacity is None else SimulatedBudget(policy)
    saving = policy.expected_saving_of_each(pl.col("late_probability"))
    in_order = moments.sort("at", -saving, "order_id").select(
        "order_id", "ordered_at", "promised_at", "at", "late_probability", *PRICES
    )
    alerts, statuses = [], dict[str, WatchStatus | None]()
    for order_id, ordered_at, promised_at, at, probability, *own in in_order.iter_rows():
        status = None if at == ordered_at else statuses.get(order_id, "waiting")
        if status == "done":
            continue
        prices = {name: price for name, price in zip(PRICES, own, strict=True) if price is not None}
        order = Order(
            order_id=order_id,
            ordered_at=ordered_at,
            promised_at=promised_at,
            fields={},
            prices=prices,
        )
        verdict = decide(order, probability, policy, at, watch=status, budget=budget)
        verdict.record_in(budget, order, probability)
        statuses[order_id] = verdict.watch
        if verdict.alert:
            alerts.append((order_id, at, verdict.short_notice))
    return pl.DataFrame(alerts, _ALERTS, orient="row")
