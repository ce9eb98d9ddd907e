"""How soon the monitor finds injected faults, and how seldom it cries wolf."""

import argparse
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

import polars as pl

from app.demo import simulation
from app.domain import times
from app.domain.health import Health
from app.domain.times import DAY, HOUR, Instant
from app.services.evaluation import monitor
from benchmarks.lived import DATA, PUBLIC, Lived, Story, public, story
from benchmarks.standings import table

CHECK_EVERY = 3 * HOUR
FAULT_ON_DAYS = (3, 10, 19)
STEADY_DAYS = 90

NUMBERS = pl.selectors.float() - pl.selectors.by_name("y_score")
Spoil = Callable[[pl.DataFrame, list[str]], pl.DataFrame]
FIELD_FAULTS: dict[str, Spoil] = {
    "a number times 1,000": lambda orders, _: orders.with_columns(NUMBERS * 1000),
    "a number over 1,000": lambda orders, _: orders.with_columns(NUMBERS / 1000),
    "a field gone null": lambda orders, names: orders.with_columns(
        pl.when(False).then(pl.col(names)).name.keep()
    ),
}


def live(
    lived: Lived,
    told: Story,
    start: Instant,
    end: Instant,
    *,
    spoil: Spoil | None = None,
    feed: bool = True,
) -> Iterator[tuple[float, Health]]:
    """Every few hours: how many have passed, and what the monitor says."""
    names = [field.name for field in told.history.fields]
    for since in range(start, end, CHECK_EVERY):
        until = since + CHECK_EVERY
        orders = told.live.filter(pl.col("ordered_at").is_between(since, until, closed="left"))
        lived.place(spoil(orders, names) if spoil else orders)
        if feed:
            lived.post_outcomes(since, until)
        health = monitor.check(lived.installation)
        # A replayed history has no agents, so it is true that nobody works its alerts.
        health.findings = [each for each in health.findings if each.code != "alerts_unworked"]
        yield (until - start) / HOUR, health


def detection(told: Story) -> Iterator[list[str]]:
    """Each fault hits every field that it can at once, and each field must be named."""
    fields = told.history.fields
    for fault in (*FIELD_FAULTS, "the outcome feed stopped"):
        spoil = FIELD_FAULTS.get(fault)
        hit = (
            {f.name for f in fields if f.kind == "number" or "null" in fault}
            if spoil
            else {"outcomes_stopped"}
        )
        hours: list[float] = []
        missed: list[str] = []
        for day in FAULT_ON_DAYS:
            begins, found = told.start + day * DAY, {}
            with told.installation() as lived:
                lived.place(told.live.filter(pl.col("ordered_at") < begins))
                lived.post_outcomes(told.start, begins - CHECK_EVERY)
                lived.post_outcomes(begins - CHECK_EVERY, begins)
                for passed, health in live(
                    lived, told, begins, begins + DAY, spoil=spoil, feed=bool(spoil)
                ):
                    for finding in health.findings:
                        found.setdefault(finding.field or finding.code, passed)
            hours += [found[name] for name in hit if name in found]
            missed += hit - found.keys()
        slowest = f"{max(hours):.0f} h" if hours else "–"
        yield [
            fault,
            f"{len(hours)} of {len(hours) + len(missed)}",
            slowest,
            ", ".join(sorted(set(missed))),
        ]


def warnings(told: Story, days: int) -> list[str]:
    """The codes found each time that the state left ok."""
    raised, was_ok = [], True
    with told.installation() as lived:
        for _, health in live(lived, told, told.start, told.start + days * DAY):
            if was_ok and health.findings:
                raised.append(
                    "+".join(f"{f.code} {f.field or ''}".strip() for f in health.findings)
                )
            was_ok = not health.findings
    return raised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    found, untouched = [], []
    for name in PUBLIC:
        with story(*public(name, options.data)) as told:
            found += [[name, *row] for row in detection(told)]
            untouched.append((name, warnings(told, STEADY_DAYS)))
    print(table(["History", "Fault", "Found within a day", "Slowest", "Missed"], found, labels=2))
    for seed in range(options.seeds):
        history = simulation.as_history(
            simulation.simulate(date(2026, 1, 1), 60 + STEADY_DAYS, seed=seed)
        )
        with story(history, times.day_start(date(2026, 3, 2), history.timezone)) as told:
            untouched.append((f"simulated, steady, seed {seed}", warnings(told, STEADY_DAYS)))
    rows = [(name, len(raised), ", ".join(sorted(set(raised)))) for name, raised in untouched]
    print(f"\n{table(['No fault injected', f'Warnings in {STEADY_DAYS} days', 'Of'], rows)}")


if __name__ == "__main__":
    main()
