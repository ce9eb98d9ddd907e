"""What the product would have saved on a history, month by month."""

from collections.abc import Sequence

import polars as pl
from pydantic import BaseModel, Field

from app.domain.durations import parse_duration
from app.domain.evaluation import Evaluation, Row
from app.domain.hours import WEEKDAYS
from app.domain.period import Period
from app.domain.policy import Policy
from app.domain.progress import Progress, silent
from app.domain.times import MINUTE
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.registry.manifest import NoticeRow
from app.ml.training.backtest import ScoredMonth, walk_forward
from app.ml.training.notices import Feed, decide_all
from app.services.models import notices

_TIMES = ("alerted_at", "expected_at", "expected_by")


class Scenario(BaseModel):
    """How the service would have been run. The prices and the threshold are the policy's."""

    notice: str | None = None
    outcomes_every: str | None = None
    calling_hours: Sequence[str] = ()
    """`08:00-20:00` for every day, or `sun=closed` for one. A later one overrules an earlier."""
    daily_capacity: Sequence[str] = ()

    def policy(self, usual: Policy, zone: str) -> Policy:
        with BadInput.naming("daily_capacity"):
            calls = {day: _count(n) for day, n in _by_weekday(self.daily_capacity).items()}
        with BadInput.naming("calling_hours"):
            hours = _by_weekday(self.calling_hours)
        return usual.changed(
            {
                "timezone": zone,
                "notice_minutes": notices.read_notice(self.notice),
                "calling_hours": hours or None,
                "daily_capacity": calls or None,
                "control_share": 0,
                "shadow": False,
            }
        )


class Month(Evaluation):
    month: str
    logistic: Evaluation


class Warnings(BaseModel):
    """How good the warnings were. Errors are of the alerted orders that arrived."""

    short_notice: int = Field(description="Late orders whose alert came after the decision time")
    median_notice_minutes: float | None = Field(description="Of the late orders that were caught")
    decision_time_only: Row = Field(description="With no alerts for near-certain orders")
    arrived_by_expected_by: float | None
    median_error_minutes: float | None = Field(description="Of expected_at")
    promise_median_error_minutes: float | None


class Backtest(Evaluation):
    months: list[Month]
    logistic: Evaluation = Field(description="The textbook model, which decides at checkout")
    checkout: Evaluation = Field(description="This model, deciding at checkout")
    notice_minutes: float | None
    outcomes_every_minutes: float | None = Field(description="Null: outcomes were known at once")
    notices: list[NoticeRow]
    watching: Warnings | None = Field(description="Null with no notice")


def backtest(
    usual: Policy,
    history: History,
    period: Period,
    scenario: Scenario,
    progress: Progress = silent,
) -> tuple[Backtest, pl.DataFrame]:
    """The figures, and what was predicted for each order."""
    policy = scenario.policy(usual, history.timezone)
    if policy.notice and not notices.can_be_watched(history):
        raise BadInput.at("notice", "needs delivered_at, to know which orders were still open")
    with BadInput.naming("outcomes_every"):
        every = parse_duration(scenario.outcomes_every) if scenario.outcomes_every else None
    feed = Feed(history, every)
    tried = notices.policies_to_try(history, policy)
    months = walk_forward(feed, policy.costs, period.start, period.end, tried, progress)
    orders, looks = pl.concat(m.orders for m in months), pl.concat(m.looks for m in months)

    def decided(policy: Policy) -> pl.DataFrame:
        is_plain = not (policy.notice or policy.calling_hours) and policy.daily_capacity is None
        if is_plain or not notices.can_be_watched(history):
            return orders
        found = decide_all(orders, looks, feed, policy)
        return found if policy.notice else found.drop("y_open")

    def by_textbook(some: pl.DataFrame) -> Evaluation:
        scores = some.drop("y_pred", "y_open", strict=False).with_columns(y_score="y_textbook")
        return notices.judged(policy, scores)

    progress("Deciding", 1)
    final = decided(policy)
    checkout = notices.judged(policy, decided(policy.changed({"notice_minutes": None})))
    logistic = by_textbook(orders)
    predictions = orders.select("order_id", late_probability="y_score")
    if policy.notice:
        final = final.join(
            _arrivals(months, final, feed), on="order_id", how="left", maintain_order="left"
        )
        predictions = predictions.hstack(
            final.select(pl.col(_TIMES).cast(pl.Datetime("us", "UTC")))
        )
    pooled = notices.judged(policy, final)
    pooled.warnings += [*history.notes, *notices.where_we_lose(checkout.saving, logistic.saving)]
    figures = Backtest(
        **dict(pooled),
        months=[
            Month(
                **dict(notices.judged(policy, m)),
                month=m["month"][0],
                logistic=by_textbook(m),
            )
            for m in final.partition_by("month", maintain_order=True)
        ],
        logistic=logistic,
        checkout=checkout,
        notice_minutes=policy.notice_minutes,
        outcomes_every_minutes=every and every / MINUTE,
        notices=notices.curve(orders, looks, feed, tried),
        watching=_warnings(policy, final) if policy.notice else None,
    )
    return figures, predictions


def _arrivals(months: Sequence[ScoredMonth], decided: pl.DataFrame, feed: Feed) -> pl.DataFrame:
    """`expected_at` and `expected_by` of each alerted order, as they stood at its alert."""
    alerts = decided.drop_nulls("alerted_at").select("order_id", at="alerted_at")
    return pl.concat(
        feed.outlook(month.scorer, month.orders.join(alerts, on="order_id"), arrival=True).select(
            "order_id", "expected_at", "expected_by"
        )
        for month in months
    )


def _warnings(policy: Policy, decided: pl.DataFrame) -> Warnings:
    arrival, is_late = pl.col("delivered_at"), pl.col("y_true")
    arrived = decided.drop_nulls(["alerted_at", "delivered_at", "expected_at"])
    errors = arrived.select(
        # Where no bound was given, none was broken.
        arrived_by_expected_by=(arrival <= pl.col("expected_by")).fill_null(True).mean(),
        median_error_minutes=(arrival - pl.col("expected_at")).abs().median() / MINUTE,
        promise_median_error_minutes=(arrival - pl.col("promised_at")).abs().median() / MINUTE,
    )
    notice = (pl.col("promised_at") - pl.col("alerted_at")).filter(is_late & pl.col("y_pred"))
    timing = decided.select(
        short_notice=(pl.col("short_notice") & is_late).sum(),
        median_notice_minutes=notice.median() / MINUTE,
    )
    return Warnings(
        **errors.row(0, named=True),
        **timing.row(0, named=True),
        decision_time_only=notices.judged(policy, decided.drop("y_pred")),
    )


def _by_weekday(given: Sequence[str]) -> dict[str, str]:
    week: dict[str, str] = {}
    for each in given:
        day, _, value = each.lower().rpartition("=")
        if day and day not in WEEKDAYS:
            raise ValueError(f"{day!r} is not one of {', '.join(WEEKDAYS)}")
        week |= dict.fromkeys([day] if day else WEEKDAYS, value)
    return week


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)
