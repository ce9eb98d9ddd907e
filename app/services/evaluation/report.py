"""What the decisions really made have cost, with the calls that were really made."""

from datetime import date
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from app.domain import times
from app.domain.costs import Costs
from app.domain.decisions import HeldBack, uses_a_call
from app.domain.evaluation import Evaluation, Row, Rows, decisions, random_calls, saving
from app.domain.notes import Note
from app.domain.period import Period
from app.services.evaluation import limits, stored_decisions
from app.services.evaluation.control import Control, control_group
from app.services.evaluation.judging import IS_COUNTED, Judging
from app.services.evaluation.schemas import EvaluationOptions
from app.services.evaluation.staffing import Staffing, staffing
from app.services.shared.installation import Installation
from app.store import periods

_LATE = pl.col("y_true").fill_null(False)
_REACHED = pl.col("result").eq_missing("reached")
_IS_PENDING = pl.col("y_true").is_null() & ~pl.col("withdrawn")
_IS_ALERT = uses_a_call(pl.col("alert"), pl.col("held_back")).fill_null(False)


class ReportQuery(EvaluationOptions, validate_by_name=True):
    start: str | None = Field(default=None, alias="from", description="Of ordered_at")
    end: str | None = Field(default=None, alias="to", description="A date includes its day")


class CallCounts(BaseModel):
    attempts: int = Field(description="Calls made: reached, or not answered")
    reached: int
    no_answer: int
    dismissed: int
    unworked: int = Field(description="Alerts that got no result")


class Day(Row):
    day: date
    orders: int
    late: int
    pending: int
    cancelled_after_call: int
    calls: int
    late_unwarned: int
    realised_cost: float
    cost_with_no_model: float = Field(description="Under the period's cheaper baseline")


class PricesUsed(BaseModel):
    costs: Costs
    orders: int
    first_day: date
    last_day: date


class Shadow(BaseModel):
    """The report's orders that were decided in shadow, as if their alerts had been worked."""

    orders: int
    alerts: int
    cost: float
    cost_with_no_model: float
    saved: float = Field(description="The second less the first")


class Report(Evaluation):
    """`cost` and `saving` are as if every alert had been worked. The realised ones are not."""

    basis: Literal["calls", "webhooks", "shadow"] = Field(
        description="How alerts were acted on. Realised figures describe only the first"
    )
    realised_cost: float = Field(description="Every attempt, and every late order unwarned")
    realised_saving: float | None = Field(description="Against cost_with_no_model")
    late_unwarned: int = Field(description="Late, and nobody was reached")
    calls: CallCounts = Field(description="For the labelled orders, and those cancelled after one")
    pending_alerts: int
    pending_calls: CallCounts = Field(description="For the pending orders; in no cost yet")
    waiting: int = Field(description="Pending orders that have no final decision yet")
    short_notice: int = Field(description="Late orders alerted after their decision time; in fn")
    short_notice_on_time: int = Field(description="On-time orders alerted after it; in fp")
    median_notice_minutes: float | None = Field(description="Of the late orders that were caught")
    held_back: dict[str, int]
    prices: list[PricesUsed] = Field(description="The policy's prices behind the costs")
    shadow: Shadow | None
    control: Control | None
    staffing: Staffing
    by_day: list[Day]


def report(installation: Installation, query: ReportQuery) -> Report:
    zone = installation.policy.timezone
    period = Period.parse(query.start, query.end, zone)
    batch = stored_decisions.in_period(installation, period)
    with installation.database.read() as connection:
        results = periods.results(connection, period)
    judging = Judging(installation.policy, batch, query)
    evaluation, parts = judging.evaluation(), _Parts(judging)
    frame = parts.frame
    counted, by_day = frame.filter(IS_COUNTED), parts.by_day(evaluation)
    realised_cost = sum(day.realised_cost for day in by_day)
    control = control_group(frame, batch.policies, zone)
    in_shadow = frame.filter(held_back="shadow").height
    basis = _basis(installation, frame)
    if basis == "webhooks":
        evaluation.note(Note.of("assumed_calls"))
    if in_shadow:
        evaluation.note(Note.of("shadow", count=in_shadow))
    if not control and counted["alert"].any():
        evaluation.note(Note.of("alerts_change_outcomes"))
    return Report(
        **dict(evaluation),
        **_timing(frame),
        basis=basis,
        realised_cost=realised_cost,
        realised_saving=saving(realised_cost, evaluation.cost_with_no_model),
        late_unwarned=sum(day.late_unwarned for day in by_day),
        calls=_calls(counted),
        pending_calls=_calls(frame.filter(_IS_PENDING)),
        held_back=_held_back(frame),
        prices=_prices(counted, judging),
        shadow=parts.shadow(evaluation),
        control=control,
        staffing=staffing(judging, results),
        by_day=by_day,
    )


class _Parts:
    """Figures for parts of the period. They add up to those of the whole."""

    def __init__(self, judging: Judging) -> None:
        self._judging = judging
        frame, self._threshold = judging.decided
        whole = judging.labelled(frame)
        at_random = random_calls(whole, judging.max_alerts)
        chances = np.zeros(frame.height)
        chances[frame.select(IS_COUNTED).to_series()] = 1 if at_random is None else at_random
        price = judging.price
        # The call that reaches a late order's customer is a part of `cost_tp`, if that is higher.
        warning = (price("cost_tp") - price("cost_fp")).clip(0)
        outcome = pl.when(_REACHED).then(warning).otherwise(price("cost_fn"))
        self.frame = frame.with_columns(
            day=limits.local_days(frame["ordered_at"], judging.policy.timezone),
            call_share=chances,
            realised=pl.col("attempts") * price("cost_fp") + _LATE * outcome,
        )

    def by_day(self, whole: Evaluation) -> list[Day]:
        totals = self.frame.group_by("day", maintain_order=True).agg(
            pending=_IS_PENDING.sum(),
            cancelled_after_call=pl.sum("cancelled_after_call"),
            calls=pl.col("attempts").filter(IS_COUNTED).sum(),
            late_unwarned=(_LATE & ~_REACHED).sum(),
            realised_cost=pl.col("realised").filter(IS_COUNTED).sum(),
        )
        days = self.frame.partition_by("day", maintain_order=True)
        return [
            Day(**total, **self._figures(orders, whole))
            for total, orders in zip(totals.iter_rows(named=True), days, strict=True)
        ]

    def shadow(self, whole: Evaluation) -> Shadow | None:
        versions = [v for v, policy in self._judging.batch.policies.items() if policy.shadow]
        orders = self.frame.filter(pl.col("policy_version").is_in(versions))
        if orders.is_empty():
            return None
        figures = self._figures(orders, whole)
        return Shadow(**figures, saved=figures["cost_with_no_model"] - figures["cost"])

    def _figures(self, orders: pl.DataFrame, whole: Evaluation) -> dict[str, Any]:
        batch, threshold = self._judging.labelled(orders), self._threshold
        assert batch.call_share is not None
        never_calls = whole.cost_with_no_model == whole.baselines.never_alert.cost
        no_model = batch.cost(batch.call_share * (not never_calls))
        if batch.y_pred is not None:
            used = orders["threshold"].unique()
            threshold = used[0] if len(used) == 1 else None
        row = Rows(batch, 1, no_model).of(decisions(batch, threshold), threshold)
        return dict(row, orders=batch.orders, late=batch.late, cost_with_no_model=no_model)


def _basis(installation: Installation, frame: pl.DataFrame) -> Any:
    counted = frame.filter(IS_COUNTED)
    judged = counted if counted.height else frame
    was_live = judged["alert"].any() or judged["result"].count()
    if (judged["held_back"] == "shadow").any() and not was_live:
        return "shadow"
    return "webhooks" if stored_decisions.calls_are_assumed(installation, frame) else "calls"


def _timing(frame: pl.DataFrame) -> dict[str, Any]:
    is_short = _IS_ALERT & pl.col("short_notice")
    notice = pl.col("promised_at") - pl.coalesce("final_at", "ordered_at")
    return frame.select(
        pending_alerts=(_IS_ALERT & _IS_PENDING).sum(),
        waiting=pl.sum("waiting"),
        short_notice=(is_short & pl.col("y_true")).sum(),
        short_notice_on_time=(is_short & ~pl.col("y_true")).sum(),
        median_notice_minutes=notice.filter(_IS_ALERT, _LATE, ~is_short).median() / times.MINUTE,
    ).row(0, named=True)


def _calls(orders: pl.DataFrame) -> CallCounts:
    attempts, reached = int(orders["attempts"].sum()), orders.filter(_REACHED).height
    return CallCounts(
        attempts=attempts,
        reached=reached,
        # One call can reach the customer of several orders.
        no_answer=int(orders.select((pl.col("attempts") - _REACHED).clip(0).sum()).item()),
        dismissed=orders.filter(result="dismissed").height,
        unworked=orders.filter("alert", pl.col("result").is_null()).height,
    )


def _held_back(frame: pl.DataFrame) -> dict[str, int]:
    """By the final decision. An order that has none is still held back as `waiting`, if it was."""
    is_undecided = pl.col("final_at").is_null() & (pl.col("checkout_held_back") == "waiting")
    why = frame.select(pl.when(is_undecided).then("checkout_held_back").otherwise("held_back"))
    return {each: int((why.to_series() == each).sum()) for each in get_args(HeldBack)}


def _prices(counted: pl.DataFrame, judging: Judging) -> list[PricesUsed]:
    """In the order in which they were in force."""
    by_version = counted.group_by("policy_version").agg(
        orders=pl.len(), first_day=pl.min("day"), last_day=pl.max("day")
    )
    used: list[PricesUsed] = []
    for version, orders, first, last in by_version.sort("policy_version").iter_rows():
        costs = judging.options.costs(judging.batch.policies[version].costs)
        if used and used[-1].costs == costs:
            same = used.pop()
            orders += same.orders
            first, last = min(first, same.first_day), max(last, same.last_day)
        used.append(PricesUsed(costs=costs, orders=orders, first_day=first, last_day=last))
    return used
