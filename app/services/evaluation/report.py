"""What the decisions really made have cost, and the rows behind that."""

from datetime import date

import polars as pl
from pydantic import BaseModel, Field

from app.domain import intervals, times
from app.domain.costs import Costs
from app.domain.evaluation import Evaluation, Row, evaluate, ratio
from app.domain.intervals import Interval
from app.domain.period import Period
from app.ml.data.schema import CORE
from app.services.evaluation.judging import ALERTS_CHANGE_OUTCOMES, Batch, judge, parts_of
from app.services.evaluation.schemas import EvaluationOptions
from app.services.shared import decided, stored
from app.services.shared.installation import Installation
from app.store import periods

_Y_TRUE = pl.col("y_true")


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
    calls: int
    late_unwarned: int
    realised_cost: float
    cost_with_no_model: float = Field(description="Under the period's cheaper baseline")


class Control(BaseModel):
    """Would-be alerts that were left alone, beside the alerts of the same time."""

    orders: int
    late: int
    precision: float | None = Field(description="Free of the alerts' own effect")
    precision_interval: Interval | None
    alerted_late_rate: float | None
    effect: float | None = Field(description="How far an alert lowers the late rate")
    effect_interval: Interval | None


class Report(Evaluation):
    by_day: list[Day]
    calls: CallCounts
    late_unwarned: int = Field(description="Late, and nobody was reached")
    realised_cost: float = Field(description="Every attempt, and every late order unwarned")
    held_back: dict[str, int]
    control: Control | None


def report(installation: Installation, query: ReportQuery) -> Report:
    zone = installation.policy.timezone
    batch = decisions(installation, Period.parse(query.start, query.end, zone))
    evaluation = judge(installation.policy, batch, query)
    prices = [query.costs(costs) for costs in batch.prices]
    frame = batch.frame.with_columns(
        day=(pl.Series(times.wall_clock(batch.frame["ordered_at"].to_numpy(), zone)) // times.DAY)
        .cast(pl.Int32)
        .cast(pl.Date),
        unwarned=(_Y_TRUE & pl.col("result").ne_missing("reached")).fill_null(False),
    ).with_columns(
        realised=pl.col("attempts") * _price(prices, "cost_fp")
        + pl.col("unwarned") * _price(prices, "cost_fn")
    )
    never, always = evaluation.baselines.never_alert, evaluation.baselines.always_alert
    baseline = "never_alert" if never.cost <= always.cost else "always_alert"
    by_day = [
        _day(orders, prices, query.threshold, baseline)
        for orders in frame.partition_by("day", maintain_order=True)
    ]
    control = _control(frame)
    if not control and evaluation.alerts:
        evaluation.warnings.append(ALERTS_CHANGE_OUTCOMES)
    return Report(
        **dict(evaluation),
        by_day=by_day,
        calls=_calls(frame),
        late_unwarned=sum(day.late_unwarned for day in by_day),
        realised_cost=sum(day.realised_cost for day in by_day),
        held_back={why: int((frame["held_back"] == why).sum()) for why in ("capacity", "control")},
        control=control,
    )


def decisions(installation: Installation, period: Period, columns: tuple[str, ...] = ()) -> Batch:
    """The period's live orders, each with its label, its calls and the prices then in force."""
    frame = decided.with_final_decisions(installation, period, columns, live_only=True)
    history = stored.as_history(installation, frame.select(*CORE, "_known_through"))
    with installation.database.read() as connection:
        calls = periods.calls(connection, period)

    used = sorted(frame["policy_version"].unique()) or [installation.state.policy_version]
    versions = {version: installation.policy_of(version) for version in used}
    latest, warnings = versions[used[-1]].costs, []
    costs = {version: versions[version].costs for version in used}
    if others := {each.currency for each in costs.values()} - {latest.currency}:
        costs = {v: c if c.currency == latest.currency else latest for v, c in costs.items()}
        warnings.append(
            f"Orders decided in {', '.join(others)} are at the {latest.currency} prices."
        )
    prices = list(dict.fromkeys(reversed(costs.values())))[::-1]
    of_version = pl.col("policy_version").replace_strict
    frame = frame.with_columns(
        y_true=history.labels(),
        withdrawn=history.withdrawn(),
        prices=of_version({v: prices.index(c) for v, c in costs.items()}, return_dtype=pl.Int64),
        in_trial=of_version(
            {v: versions[v].control_share > 0 for v in used}, return_dtype=pl.Boolean
        ),
    ).join(calls, on="order_id", how="left", maintain_order="left")
    frame = decided.judged(frame.with_columns(pl.col("attempts").fill_null(0)))
    return Batch(frame, warnings, int(frame["withdrawn"].sum()), prices)


def _price(prices: list[Costs], name: str) -> pl.Expr:
    each = {n: float(getattr(costs, name)) for n, costs in enumerate(prices)}
    return pl.col("prices").replace_strict(each, return_dtype=pl.Float64)


def _day(orders: pl.DataFrame, prices: list[Costs], what_if: float | None, baseline: str) -> Day:
    labelled = orders.drop_nulls("y_true")
    if what_if is not None:
        labelled = labelled.with_columns(y_pred=pl.col("y_score") >= what_if)
    used = orders["threshold"].unique()
    threshold = what_if if what_if is not None else used[0] if len(used) == 1 else None
    figures = evaluate(parts_of(labelled.drop("y_score"), prices), threshold=threshold, days=1)
    return Day(
        **{name: getattr(figures, name) for name in (*Row.model_fields, "orders", "late")},
        day=orders["day"][0],
        pending=orders.height - labelled.height - int(orders["withdrawn"].sum()),
        calls=int(orders["attempts"].sum()),
        late_unwarned=int(orders["unwarned"].sum()),
        realised_cost=float(orders["realised"].sum()),
        cost_with_no_model=getattr(figures.baselines, baseline).cost,
    )


def _calls(frame: pl.DataFrame) -> CallCounts:
    attempts, reached = int(frame["attempts"].sum()), int((frame["result"] == "reached").sum())
    return CallCounts(
        attempts=attempts,
        reached=reached,
        no_answer=attempts - reached,
        dismissed=int((frame["result"] == "dismissed").sum()),
        unworked=int((frame["y_pred"] & frame["result"].is_null()).sum()),
    )


def _control(frame: pl.DataFrame) -> Control | None:
    trial = frame.filter("in_trial")
    if trial.is_empty():
        return None

    def late_of(which: pl.Expr) -> tuple[int, int]:
        labels = trial.filter(which)["y_true"]
        return int(labels.sum()), labels.count()

    alone, alerted = late_of(pl.col("held_back") == "control"), late_of(pl.col("y_pred"))
    precision, alerted_rate = ratio(*alone), ratio(*alerted)
    return Control(
        orders=alone[1],
        late=alone[0],
        precision=precision,
        precision_interval=intervals.of_share(*alone),
        alerted_late_rate=alerted_rate,
        effect=None if precision is None or alerted_rate is None else precision - alerted_rate,
        effect_interval=intervals.of_difference(alone, alerted),
    )
