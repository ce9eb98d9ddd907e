"""Fill a deployment with a year of simulated orders, as checkout and agents would have left it.

One simulated week is scored, and then stored week after week under new ids.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from sqlalchemy import Connection, Table, func, select

from app.demo import simulation
from app.domain import times
from app.domain.times import DAY, HOUR, MINUTE, Instant
from app.ml.data.schema import Field
from app.services.models import train
from app.services.outcomes import recording
from app.services.shared.installation import Installation
from app.settings import Settings
from app.store import state
from app.store.engine import bulk
from app.store.tables import calls as call_tables
from app.store.tables import orders as order_tables
from benchmarks.servers import Deployment

WEEKS = 52
OPEN_ALERTS = 10_000
AGENTS = 50

_WEEK = 7 * DAY
_TRAINING_DAYS = 42
_ORDERS_A_CUSTOMER = 3
# Far enough that the queue is still there when the deployment is used again.
_OPEN_FOR = 30 * DAY
_SHARES_OF_RESULTS = {"reached": 0.75, "no_answer": 0.12, "dismissed": 0.03, None: 0.1}

_ALERTED = pl.col("late_probability") >= pl.col("threshold")


def filled(
    folder: Path, database_url: str | None, orders: int, *, open_alerts: int = OPEN_ALERTS
) -> Deployment:
    """A deployment with about that many orders. One that is filled already is left as it is."""
    deployment = Deployment(folder, database_url)
    with opened(deployment) as installation:
        if installation.state.watermark is None:
            _fill(installation, orders, open_alerts)
    return deployment


@contextmanager
def opened(deployment: Deployment) -> Iterator[Installation]:
    """The deployment as the services see it, in this process."""
    models_dir = deployment.folder / "models"
    installation = Installation.open(
        Settings(database_url=deployment.database_url, models_dir=models_dir)
    )
    try:
        yield installation
    finally:
        installation.database.close()


def describe(deployment: Deployment) -> str:
    with opened(deployment) as installation, installation.database.read() as connection:
        orders, alerts = (
            connection.scalar(select(func.max(table.c.id)))
            for table in (order_tables.orders, call_tables.alerts)
        )
        version = ".".join(map(str, connection.dialect.server_version_info or ()))
    name = "SQLite" if installation.database.is_sqlite else "PostgreSQL"
    return f"{name} {version} with {orders:,} simulated orders and {alerts:,} alerts."


def report_all_outcomes(client: httpx.Client) -> None:
    """Bring the watermark up to now, without which scores have no live conditions."""
    outcomes = {"outcomes": [], "complete_through": times.to_text(times.now())}
    client.post("/outcomes", json=outcomes).raise_for_status()


def simulated(orders: int, *, days: int, seed: int = 0) -> pl.DataFrame:
    """About that many orders, from the days before today."""
    first_day = times.local_day(times.now(), simulation.TIMEZONE) - timedelta(days=days)
    return simulation.simulate(first_day, days, orders_a_day=orders // days, seed=seed)


def _fill(installation: Installation, orders: int, open_alerts: int) -> None:
    history = simulation.as_history(simulated(400 * _TRAINING_DAYS, days=_TRAINING_DAYS))
    manifest = train.train(installation, history, source="simulated orders").manifest
    # The year below stands in for the training history, which is therefore not imported.
    with installation.database.write() as connection:
        state.activate(connection, manifest.version, "benchmark", times.now())
    installation = installation.refreshed()

    week, now = _decided_week(installation, orders // WEEKS), times.now()
    random = np.random.default_rng(0)
    year = _year(week, now, min(open_alerts, orders // 20))
    with installation.database.write(may_be_slow=True) as connection:
        if installation.database.is_sqlite:
            connection.exec_driver_sql("PRAGMA cache_size = -1000000")
        for some in year.iter_slices(100_000):
            _store(connection, installation, _lived(installation, some, now, random))
    if not installation.database.is_sqlite:
        with installation.database.read() as connection:
            # What autovacuum would have done in the course of the year.
            connection.exec_driver_sql("VACUUM ANALYZE")
    recording.record(
        installation, week.select("order_id", "delivered_at", "cancelled_at").clear(), now
    )


def _decided_week(installation: Installation, orders: int) -> pl.DataFrame:
    frame = simulation.as_history(simulated(orders, days=7, seed=1)).frame
    model = installation.active_model()
    _, features = model.scorer.score(frame.to_dict(as_series=False), [None] * frame.height)
    return frame.with_columns(
        late_probability=model.scorer.score_frame(frame, frame, times.now()),
        threshold=installation.policy.effective_threshold,
        policy_version=installation.state.policy_version,
        model_version=pl.lit(model.version),
        features=pl.Series([row.tobytes() for row in features]),
    )


def _year(week: pl.DataFrame, now: Instant, open_alerts: int) -> pl.DataFrame:
    """The orders up to now. Those of the latest alerts are on their way, with a distant promise."""
    moments = pl.col("ordered_at", "promised_at", "delivered_at")
    weeks = (week.with_columns(moments + n * _WEEK) for n in range(-WEEKS, 2))
    year = pl.concat(weeks).filter(pl.col("ordered_at") < now).tail(WEEKS * week.height)
    waiting = _ALERTED & (_ALERTED.cum_sum(reverse=True) <= open_alerts)
    return year.with_columns(
        waiting=waiting,
        promised_at=pl.col("promised_at") + waiting * _OPEN_FOR,
        delivered_at=pl.when(~waiting, pl.col("delivered_at") <= now).then("delivered_at"),
    )


def _lived(
    installation: Installation, orders: pl.DataFrame, now: Instant, random: np.random.Generator
) -> pl.DataFrame:
    """With ids, customers and calls. Contact details last as long as the policy keeps them."""
    count = orders.height
    ended = pl.coalesce("delivered_at", "promised_at")
    kept = ended > now - round(installation.policy.contact_retention_days * DAY) + HOUR
    # Multiplying by a prime spreads the customers over all the numbers.
    customer = random.integers(max(count // _ORDERS_A_CUSTOMER, 1), size=count) * 7919 % 10**7
    number = (
        pl.lit(pl.Series(customer + random.integers(10**7)) % 10**7).cast(pl.String).str.zfill(7)
    )
    phone = pl.when(kept).then("+8490" + number)
    core = [Field(name=name, kind="time") for name in ("ordered_at", "promised_at")]
    results = random.choice(len(_SHARES_OF_RESULTS), count, p=list(_SHARES_OF_RESULTS.values()))
    return orders.with_columns(
        order_id=pl.Series([random.bytes(16 * count)])
        .bin.encode("hex")
        .str.extract_all(".{32}")[0],
        decided_at="ordered_at",
        alert=_ALERTED,
        fields=pl.struct(f.as_sent() for f in (*core, *simulation.FIELDS)).struct.json_encode(),
        phone=phone,
        contact=pl.when(kept).then(
            pl.struct(name="Khách mô phỏng " + number, phone=phone).struct.json_encode()
        ),
        result=pl.when(~pl.col("waiting")).then(pl.Series(list(_SHARES_OF_RESULTS))[results]),
        caller="agent-" + pl.Series(random.integers(AGENTS, size=count)).cast(pl.String),
    )


def _store(connection: Connection, installation: Installation, orders: pl.DataFrame) -> None:
    result, called_at = pl.col("result"), pl.col("ordered_at") + 5 * MINUTE
    resolved = result.is_in(["reached", "dismissed"]).fill_null(False)
    closed = ~resolved & ~pl.col("waiting")
    in_time = pl.col("delivered_at") <= pl.col("promised_at")
    alerts = orders.filter(_ALERTED).with_columns(
        expected_saving=installation.policy.expected_saving(pl.col("late_probability")),
        created_at="ordered_at",
        updated_at=pl.when(resolved)
        .then(called_at)
        .when(closed)
        .then(pl.min_horizontal("delivered_at", "promised_at"))
        .otherwise("ordered_at"),
        status=pl.when(resolved)
        .then(pl.lit("resolved"))
        .when(closed)
        .then(pl.lit("closed"))
        .otherwise(pl.lit("open")),
        agent=pl.when(resolved).then("caller"),
        attempts=result.is_in(["reached", "no_answer"]).fill_null(False).cast(pl.Int64),
        closed_reason=pl.when(closed & in_time)
        .then(pl.lit("delivered"))
        .when(closed)
        .then(pl.lit("expired")),
    )
    worked = alerts.drop_nulls("result")
    note = pl.when(pl.col("phone").str.ends_with("0")).then(pl.lit("Will wait at home."))
    order = pl.col("order_id", "ordered_at")
    events = [
        worked.select(order, at=called_at - MINUTE, action=pl.lit("claimed"), agent="caller"),
        worked.select(order, at=called_at, action="result", agent="caller", note=note),
        alerts.filter(closed).select(order, at="updated_at", action="closed_reason"),
    ]
    _append(connection, order_tables.orders, orders)
    _append(connection, call_tables.alerts, alerts)
    tail = pl.col("phone").str.tail(7).cast(pl.Int64)
    _append(connection, call_tables.phones, orders.drop_nulls("phone").with_columns(tail=tail))
    _append(connection, call_tables.alert_events, pl.concat(events, how="diagonal").sort("at"))


def _append(connection: Connection, table: Table, frame: pl.DataFrame) -> None:
    columns = [name for name in frame.columns if name in table.c]
    bulk.append(connection, table, columns, frame.select(columns).rows())


def add_options(parser: argparse.ArgumentParser, *, orders: int) -> None:
    add = parser.add_argument
    add("--orders", type=int, default=orders, help="how many to store (default: %(default)s)")
    add("--folder", type=Path, required=True, help="the deployment's; a filled one is reused")
    add("--database", metavar="URL", help="a PostgreSQL database (default: SQLite in the folder)")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.stored_orders", description=__doc__)
    add_options(parser, orders=1_000_000)
    options = parser.parse_args()
    deployment = filled(options.folder, options.database, options.orders)
    for name, value in deployment.env.items():
        print(f"export {name}={value}")


if __name__ == "__main__":
    main()
