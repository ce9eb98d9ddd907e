"""Orders of the simulated business, and its history as a file."""

from datetime import date, timedelta
from secrets import token_hex

import polars as pl

from app.demo import simulation
from app.domain import times

ZONE = simulation.TIMEZONE
_SIMULATED_TODAY = date(2027, 1, 5)


def at(minutes):
    """That many minutes from now, as the API writes times."""
    return times.to_text(times.now() + round(minutes * times.MINUTE))


def safe(**changes):
    """An order with a new id and a generous promise."""
    return {
        "order_id": f"T-{token_hex(6)}",
        "promised_at": at(300),
        "hub": "Tân Bình",
        "district": "Quận 1",
        "service": "standard",
        "distance_km": 2.0,
        "rain_mm": 0,
        "weight_kg": 1.2,
        "order_value": 250_000,
    } | changes


def risky(**changes):
    """A long way through the rain, in little time: it alerts."""
    return safe(promised_at=at(45), distance_km=18.0, rain_mm=12) | changes


def past(order, hours_ago, **changes):
    """The order as placed that long ago, with a promise of 45 minutes."""
    return (
        order
        | {"ordered_at": at(-60 * hours_ago), "promised_at": at(45 - 60 * hours_ago)}
        | changes
    )


def recent_orders(days, *, ending_days_ago=0, **options):
    """The simulation is seeded by date, so fixed days are simulated and then moved up to today."""
    first_day = _SIMULATED_TODAY - timedelta(days=ending_days_ago + days)
    shift = (times.local_day(times.now(), ZONE) - _SIMULATED_TODAY).days * times.DAY
    orders = simulation.simulate(first_day, days, **options)
    return orders.with_columns(pl.col("^.*_at$") + shift)


def as_file(orders, path):
    """Simulated orders as a business would export them."""
    as_times = pl.col("ordered_at", "promised_at", "delivered_at").cast(pl.Datetime("us", "UTC"))
    orders.drop("rescued_at").with_columns(as_times).write_parquet(path)
    return path
