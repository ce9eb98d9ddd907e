"""How many agents a period needed: when the work came, and what more calls a day were worth."""

import math
from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from app.domain.decisions import counts_as_alert
from app.domain.evaluation import Rows, ratio
from app.domain.hours import WEEKDAYS
from app.domain.times import HOUR
from app.files.zones import to_wall
from app.services.evaluation import limits
from app.services.evaluation.judging import IS_COUNTED, Judging

_MOST_STEPS = 8
_WANTS_A_CALL = pl.col("alert") | pl.col("held_back").is_in(["capacity", "shadow"]).fill_null(False)
# The wall clock counts from a Thursday.
_HOURS_SINCE_MONDAY = 3 * 24


class CapRow(BaseModel):
    """If each day's calls had gone to its best would-be alerts, and all had been made."""

    daily_capacity: int
    agents: float | None = Field(description="At this period's alerts_per_agent_day")
    alerts: int
    missed: int
    cost: float
    saved: float = Field(description="Against never calling")
    gain_per_day: float | None = Field(description="Over the row before")
    gain_per_agent_day: float | None = Field(description="That, for each agent who was added")


class Staffing(BaseModel):
    """The work includes that for pending orders. The caps are judged on the report's orders."""

    alerts_by_hour: dict[str, list[int]] = Field(description="For each weekday, 24 local hours")
    calls_by_hour: dict[str, list[int]]
    attempts_per_reached: float | None = Field(description="Calls made for each customer reached")
    agent_days: int = Field(description="Each agent's days with at least one result")
    alerts_per_agent_day: float | None
    caps: list[CapRow]


def staffing(judging: Judging, results: pl.DataFrame) -> Staffing:
    """`judging` is of stored decisions, and `results` are what agents recorded for them."""
    zone, orders = judging.policy.timezone, judging.with_call_days
    # A call that covers several alerts of one customer is recorded on each, at the same moment.
    calls = results.filter(pl.col("action") != "dismissed").unique(["agent", "at"])
    agent_days = results.select("agent", limits.local_days(results["at"], zone)).n_unique()
    pace = ratio(results["order_id"].n_unique(), agent_days)
    raised = orders.filter(_WANTS_A_CALL).select(pl.coalesce("final_at", "ordered_at"))
    return Staffing(
        alerts_by_hour=_by_hour(raised.to_series(), zone),
        calls_by_hour=_by_hour(calls["at"], zone),
        attempts_per_reached=ratio(calls.height, calls.filter(action="reached").height),
        agent_days=agent_days,
        alerts_per_agent_day=pace,
        caps=_caps(judging, pace),
    )


def _by_hour(instants: pl.Series, zone: str) -> dict[str, list[int]]:
    hours = (to_wall(instants, zone).to_numpy() // HOUR + _HOURS_SINCE_MONDAY) % (7 * 24)
    counts = np.bincount(hours, minlength=7 * 24).reshape(7, 24)
    return dict(zip(WEEKDAYS, counts.tolist(), strict=True))


def _caps(judging: Judging, pace: float | None) -> list[CapRow]:
    orders = judging.with_call_days
    place = limits.place_in_day(orders, _WANTS_A_CALL, judging.worth("late_probability"))
    counted = orders.with_columns(place).filter(IS_COUNTED)
    if not counted["place"].count() or not judging.days:
        return []
    rows = Rows(judging.labelled(counted), judging.days, 0)
    busiest = counted.select(pl.max("place")).item() + 1
    in_force = counted["cap"].drop_nulls().mode().sort().tail(1).to_list()
    caps = sorted({0, *_steps(busiest, pace), *in_force})
    at_cap = {}
    for cap in caps:
        is_called = (pl.col("place") < cap).fill_null(False)
        alerted = counts_as_alert(is_called, pl.col("short_notice"), pl.col("y_true"))
        at_cap[cap] = rows.of(counted.select(alerted).to_series().to_numpy())
    table = []
    for before, cap in pairwise(caps):
        row, gain = at_cap[cap], (at_cap[before].cost - at_cap[cap].cost) / judging.days
        table.append(
            CapRow(
                daily_capacity=cap,
                agents=ratio(cap, pace),
                alerts=row.alerts,
                missed=row.confusion.fn,
                cost=row.cost,
                saved=at_cap[0].cost - row.cost,
                gain_per_day=gain,
                gain_per_agent_day=ratio(gain, ratio(cap - before, pace)),
            )
        )
    return table


def _steps(busiest: int, pace: float | None) -> list[int]:
    """Caps up to the busiest day: in whole agents where their pace is known, or round numbers."""
    rough = max(busiest / _MOST_STEPS, 1)
    if pace:
        step = pace * math.ceil(rough / pace)
    else:
        power = 10 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
    return [round(n * step) for n in range(1, math.ceil(busiest / step) + 1)]
