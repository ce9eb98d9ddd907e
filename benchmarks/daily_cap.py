"""How much of the money that hindsight would keep, the paced daily cap keeps."""

import argparse
from pathlib import Path

import polars as pl

from app.domain import times
from app.domain.policy import Policy
from app.services.admin import policy
from benchmarks.lived import DATA, PUBLIC, Story, public, story
from benchmarks.servers import BenchmarkError
from benchmarks.standings import table

COSTS = Policy()


def measure(told: Story, share: float) -> list[str]:
    zone = told.history.timezone
    orders = told.live.with_columns(
        day=times.wall_clock(told.live["ordered_at"].to_numpy(), zone) // times.DAY,
        risky=pl.col("y_score") >= COSTS.effective_threshold,
    )
    cap = round(share * orders["risky"].sum() / orders["day"].n_unique())
    with told.installation() as lived:
        policy.change(lived.installation.database, {"daily_capacity": cap}, by="benchmark")
        paced = [alert for some in orders.iter_slices(200) for alert in lived.place(some)]
    orders = orders.with_columns(
        paced=pl.Series(paced),
        first_come=pl.col("risky") & (pl.col("risky").cum_sum().over("day") <= cap),
        best=pl.col("risky")
        & (pl.col("y_score").rank("ordinal", descending=True).over("day") <= cap),
    )
    if orders.group_by("day").agg(pl.sum("paced"))["paced"].max() > cap:
        raise BenchmarkError("The cap was exceeded.")
    saved = COSTS.expected_saving(pl.col("y_true").cast(pl.Float64))
    money = orders.select(saved.filter(n).sum().alias(n) for n in ("best", "first_come", "paced"))
    best, *others = money.row(0)
    return [f"{share:.0%}", str(cap), *(f"{kept / best:.1%}" for kept in others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    data, rows = parser.parse_args().data, []
    for name in PUBLIC:
        with story(*public(name, data)) as told:
            rows += [[name, *measure(told, share)] for share in (0.2, 0.5)]
    print(table(["History", "Cap, of uncapped alerts", "Calls a day", "First come", "Paced"], rows))


if __name__ == "__main__":
    main()
