"""A simulated same-day delivery business in Ho Chi Minh City. Nothing here was observed."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.domain.times import HOUR, MINUTE, SECOND, day_start
from app.ml.data.history import History
from app.ml.data.schema import Field

TIMEZONE = "Asia/Ho_Chi_Minh"
FIELDS = [
    Field(name="hub", kind="category"),
    Field(name="district", kind="category"),
    Field(name="service", kind="category"),
    Field(name="distance_km", kind="number"),
    Field(name="rain_mm", kind="number"),
    Field(name="weight_kg", kind="number"),
    Field(name="order_value", kind="number"),
]

_HUBS = np.array(["Tân Bình", "Thủ Đức", "Nhà Bè", "Bình Tân", "Phú Nhuận"])
# Each district's traffic, as a factor on the time that a kilometre takes.
_DISTRICTS = {
    "Quận 1": 1.25, "Quận 3": 1.15, "Quận 4": 1.05, "Quận 5": 1.1, "Quận 7": 0.9, "Quận 8": 1.0,
    "Quận 10": 1.1, "Quận 12": 0.9, "Bình Thạnh": 1.2, "Gò Vấp": 1.15, "Tân Phú": 1.0,
    "Hóc Môn": 0.8,
}  # fmt: skip
_ORDERS_BY_HOUR = np.array([1, 1, 1, 1, 1, 1, 2, 4, 6, 7, 8, 9, 8, 6, 6, 6, 7, 9, 9, 8, 6, 4, 2, 1])
_RUSH_HOURS = (7, 8, 17, 18)


def simulate(first_day: date, days: int, *, orders_a_day: int = 400, seed: int = 0) -> pl.DataFrame:
    """Orders, oldest first, about 19% of them late. A day is the same in every span that has it.

    `rescued_at` is when the order arrives if an alert gets it priority dispatch, which saves half
    of the late ones. It is no part of a history.
    """
    return pl.concat(_day(first_day + timedelta(days=n), orders_a_day, seed) for n in range(days))


def as_history(orders: pl.DataFrame) -> History:
    """Simulated orders as reading them from a file would give them."""
    frame = orders.drop("rescued_at").with_columns(
        *(pl.col(f.name).str.to_lowercase() for f in FIELDS if f.kind == "category"),
        cancelled_at=pl.lit(None, pl.Int64),
    )
    return History(frame, FIELDS, TIMEZONE, watermark=orders.select(pl.max("delivered_at")).item())


def events_of(orders: pl.DataFrame) -> pl.DataFrame:
    """When each order was packed, and when a rider picked it up."""
    luck = np.random.default_rng(0).lognormal(0, 0.2, orders.height)
    riding = pl.col("distance_km") * 3.3 * (1 + pl.col("rain_mm") / 35) * luck * MINUTE
    taken = pl.col("delivered_at") - pl.col("ordered_at")
    at_hub = pl.max_horizontal(taken - riding, taken / 5)
    return pl.concat(
        orders.select(
            "order_id",
            event=pl.lit(name),
            at=pl.col("ordered_at") + (at_hub * share // SECOND).cast(pl.Int64) * SECOND,
        )
        for name, share in (("packed", 0.6 * luck[::-1].clip(max=1.5)), ("picked_up", 1))
    )


def _day(day: date, usual_count: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng([seed, day.toordinal()])
    count = random.poisson(usual_count)
    hours = random.choice(24, count, p=_ORDERS_BY_HOUR / _ORDERS_BY_HOUR.sum())
    clock = np.sort(hours + random.random(count))
    hub = random.integers(len(_HUBS), size=count)
    district = random.integers(len(_DISTRICTS), size=count)
    express = random.random(count) < 0.35
    distance = np.round(random.gamma(3, 2.2, count) + 0.5, 1)
    weight = np.round(random.lognormal(0.3, 0.8, count), 1)
    rain = np.round(_spells(random, clock, a_day=0.7, hours=2) * 14, 1)
    backlog = np.choose(hub, [_spells(random, clock, a_day=0.45, hours=6) for _ in _HUBS])

    traffic = np.array(list(_DISTRICTS.values()))[district]
    rush = np.where(np.isin(clock.astype(int), _RUSH_HOURS), 1.35, 1)
    riding = distance * 3 * traffic * rush * (1 + rain / 35)
    at_hub = np.where(express, 22, 40) + weight + 55 * backlog
    minutes = (riding + at_hub) * random.lognormal(0, 0.2, count)
    window = np.where(express, 50, 70) + 15 * np.round(distance / 6)
    saved = (minutes > window) & (random.random(count) < 0.5)
    with_priority = np.where(saved, window * random.uniform(0.85, 0.99, count), minutes)

    ordered_at = day_start(day, TIMEZONE) + (clock * HOUR // SECOND).astype(np.int64) * SECOND

    def after(wait: NDArray[np.float64]) -> NDArray[np.int64]:
        return ordered_at + (wait * MINUTE // SECOND).astype(np.int64) * SECOND

    return pl.DataFrame(
        {
            "order_id": [f"SIM-{day:%y%m%d}-{n:04}" for n in range(1, count + 1)],
            "ordered_at": ordered_at,
            "promised_at": after(window),
            "delivered_at": after(minutes),
            "rescued_at": after(with_priority),
            "hub": _HUBS[hub],
            "district": np.array(list(_DISTRICTS))[district],
            "service": np.where(express, "express", "standard"),
            "distance_km": distance,
            "rain_mm": rain,
            "weight_kg": weight,
            "order_value": np.round(random.lognormal(12.4, 0.7, count), -3),
        }
    )


def _spells(
    random: np.random.Generator, clock: NDArray[np.float64], *, a_day: float, hours: float
) -> NDArray[np.float64]:
    """The strength, at each time of day, of trouble that builds up, lasts some hours and fades."""
    strength = np.zeros(len(clock))
    for _ in range(random.poisson(a_day)):
        start, length = random.uniform(5, 19), hours * random.uniform(0.6, 1.4)
        progress = np.clip((clock - start) / length, 0, 1)
        strength += random.uniform(0.6, 1.4) * np.minimum(4 * np.minimum(progress, 1 - progress), 1)
    return strength
