"""What calling hours and the daily cap allow, for a whole batch at once.

The live service paces each day without knowing the rest of it. That has to be worked out order by
order (`paced`). For a thousand thresholds at once, each day's best orders are taken instead.
"""

import numpy as np
import polars as pl

from app.domain.costs import PRICES
from app.domain.decisions import decide, reaches
from app.domain.orders import Order
from app.domain.pacing import SimulatedBudget
from app.domain.policy import Policy
from app.domain.times import DAY
from app.files.zones import to_wall

_AT = pl.col("decision_at")


def local_days(instants: pl.Series, zone: str) -> pl.Series:
    return (to_wall(instants, zone) // DAY).cast(pl.Int32).cast(pl.Date)


def with_call_days(orders: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Adds `call_day`, that day's `cap`, and `is_closed`: whether no call can come in time.

    `orders` has `decision_at` and `promised_at`. An order with no time has no day and no cap.
    """
    first_call = _first_calls(orders["decision_at"], policy)
    day = local_days(first_call, policy.timezone)
    days = day.drop_nulls().unique()
    caps = pl.Series([policy.capacity_on(each) for each in days], dtype=pl.Int64)
    is_closed = (first_call > orders["promised_at"]).fill_null(False)
    return orders.with_columns(
        call_day=day,
        cap=day.replace_strict(days, caps, default=None, return_dtype=pl.Int64),
        is_closed=is_closed & (policy.calling_hours is not None),
    )


def place_in_day(orders: pl.DataFrame, among: pl.Expr, worth: pl.Expr) -> pl.Series:
    """How many of the day's orders come before each. It is null for those that are not `among`.

    The order that is worth most comes first. Of equal ones, the earlier does.
    """
    ranked = (
        orders.with_row_index("_row")
        .filter(among)
        .select("_row", "call_day", _AT, _worth=worth)
        .sort(-pl.col("_worth"), _AT, "_row")
        .select("_row", place=pl.int_range(pl.len()).over("call_day"))
    )
    places = pl.Series("place", dtype=pl.Int64).extend_constant(None, orders.height)
    return places.scatter(ranked["_row"], ranked["place"])


def within_limits(orders: pl.DataFrame, worth: pl.Expr | None) -> pl.DataFrame:
    """For a frame from `with_call_days`. It adds `call_share`, and narrows `can_alert`.

    `worth` is each alert's expected saving, or None for orders that have no scores.
    """
    can_be_called = ~pl.col("is_closed")
    share = (pl.col("cap") / can_be_called.sum().over("call_day")).fill_nan(0).clip(0, 1)
    orders = orders.with_columns(
        can_alert=pl.col("can_alert") & can_be_called,
        call_share=pl.when(can_be_called).then(share.fill_null(1)).otherwise(0),
    )
    if worth is None or not orders["cap"].count():
        return orders
    fits = place_in_day(orders, pl.col("can_alert"), worth) < orders["cap"]
    return orders.with_columns(can_alert=pl.col("can_alert") & fits.fill_null(True))


def paced(orders: pl.DataFrame, policy: Policy) -> pl.Series:
    """Which orders the live service would have alerted on, under the policy's own threshold.

    `orders` has `decision_at`, `promised_at`, `y_score` and the prices, and may have `can_alert`.
    """
    # Each order is decided once, at the time that it already has, and none is left alone.
    policy = policy.changed({"notice_minutes": None, "shadow": False, "control_share": 0})
    budget = None if policy.daily_capacity is None else SimulatedBudget(policy)
    score = pl.col("y_score")
    wanted = (
        orders.with_row_index("_row")
        .filter(
            pl.all_horizontal("^can_alert$", True),
            _AT.is_not_null(),
            reaches(score, policy.effective_threshold),
        )
        .sort(_AT, -policy.expected_saving_of_each(score), "_row")
        .select("_row", _AT, "promised_at", score, *PRICES)
    )
    alerts = np.zeros(orders.height, np.bool_)
    for row, at, promised_at, probability, *own in wanted.iter_rows():
        prices = {name: price for name, price in zip(PRICES, own, strict=True) if price is not None}
        order = Order(order_id="", ordered_at=at, promised_at=promised_at, fields={}, prices=prices)
        verdict = decide(order, probability, policy, at, budget=budget)
        verdict.record_in(budget, order, probability)
        alerts[row] = verdict.alert
    return pl.Series(alerts)


def _first_calls(at: pl.Series, policy: Policy) -> pl.Series:
    """`schedule.first_call` of each time, from one walk through the period's shifts."""
    known = at.drop_nulls().to_numpy()
    if not (hours := policy.hours) or not len(known):
        return at
    shifts, last = [hours.next_shift(int(known.min()))], known.max()
    while shifts[-1].closes <= last:
        shifts.append(hours.next_shift(shifts[-1].closes))
    opens, closes = np.array(shifts).T
    first = np.maximum(known, opens[np.searchsorted(closes, known, side="right")])
    return at.clone().scatter(at.is_not_null().arg_true(), first)
