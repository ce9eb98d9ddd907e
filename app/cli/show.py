"""What the commands print: results to standard output, progress and notes to standard error."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from pydantic import TypeAdapter
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from app.domain import times
from app.domain.evaluation import Row
from app.services.shared.installation import Installation
from app.services.shared.order_schema import example_order
from app.store.keys import Key

if TYPE_CHECKING:
    from app.services.models.backtest import Backtest
    from app.services.models.train import Trained
    from app.services.models.versions import ModelSummary

ROW_NAMES = {
    "model": "this model",
    "textbook": "textbook logistic",
    "never_alert": "never alert",
    "always_alert": "always alert",
    "alert_all_open": "alert all still open",
}


def say(text: str) -> None:
    typer.echo(text)


def document(content: Any, kind: Any = Any) -> None:
    typer.echo(TypeAdapter(kind).dump_json(content, indent=2))


def warnings(messages: Iterable[str]) -> None:
    for message in messages:
        typer.echo(f"Note: {message}", err=True)


@contextmanager
def progress(first_stage: str) -> Iterator[Callable[[str, float], None]]:
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(first_stage, total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share * 0.99)
        bar.update(task, description="Done", completed=1)


def trained(installation: Installation, result: "Trained", *, as_json: bool) -> None:
    manifest, notes = result.manifest, list(result.warnings)
    if manifest.timezone != installation.policy.timezone:
        notes.append(
            f"This model's time zone is {manifest.timezone}, but checkout's times with no offset "
            f"are read in the policy's, {installation.policy.timezone}. PATCH /policy changes that."
        )
    warnings(notes)
    if as_json:
        told = {"orders", "late", "pending", "columns", "recipe", "timezone", "validation"}
        return document(
            {
                "model_version": manifest.version,
                "active": _is_active(installation, manifest.version),
            }
            | manifest.model_dump(include=told)
            | {"cancelled": result.cancelled, "candidates": result.candidates, "warnings": notes}
        )
    print_table(
        ["column", "read as", "why"],
        [(column.name, column.read_as or "left out", column.why) for column in manifest.columns],
        numbers_from=3,
    )
    say(
        f"{manifest.orders:,} orders, {manifest.late:,} late. Left out: {manifest.pending:,} "
        f"pending, {result.cancelled:,} cancelled before their promise.\nModel: {manifest.recipe}."
    )
    if held_out := manifest.validation:
        since = f" from {_day(held_out.since, manifest.timezone)}" if held_out.since else ""
        say(f"\nOn the last {held_out.orders:,} orders{since}, held out from training:")
        print_rows({ROW_NAMES[name]: row for name, row in held_out.rows.items()}, held_out.currency)
    return next_step(installation, manifest.version)


def next_step(installation: Installation, version: str) -> None:
    if _is_active(installation, version):
        say(f"Model {version} is active.")
    else:
        say(f"Model {version} is saved. To serve it: latecall models activate {version}")


def backtest(result: "Backtest") -> None:
    warnings(result.warnings)
    periods: list[tuple[str, Any]] = [*((m.month, m) for m in result.months), ("pooled", result)]
    ours = ["orders", "late", "alerts", "cost", "saving", "AUC"]
    print_table(
        ["month", *ours, "textbook", "its AUC", "no model"],
        [
            (
                name, f"{e.orders:,}", f"{e.late:,}", f"{e.alerts:,}", money(e.cost),
                percent(e.saving), _auc(e.roc_auc), percent(e.logistic.saving),
                _auc(e.logistic.roc_auc), money(e.baselines.with_no_model.cost),
            )
            for name, e in periods
        ],
    )  # fmt: skip
    say(f"Costs in {result.costs.currency}. No model: the cheaper of never and always alerting.")


def models(found: Sequence["ModelSummary"]) -> None:
    print_table(
        ["version", "", "from", "orders", "held-out saving", "AUC"],
        [
            (
                m.version, "active" if m.active else "", m.source or m.problem or "",
                f"{m.orders or 0:,}", percent(m.saving), _auc(m.roc_auc),
            )
            for m in found
        ],
        numbers_from=3,
    )  # fmt: skip


def keys(found: Sequence[Key]) -> None:
    rows = [(key.name, key.role, times.to_text(key.created_at)[:10]) for key in found]
    print_table(["name", "role", "created"], rows, numbers_from=3)


def demo(installation: Installation, url: str, key: str, sign_in_token: str) -> None:
    order = json.dumps(example_order(installation.active_model().manifest), ensure_ascii=False)
    say(
        "\nThe demo is running. Its data is simulated, and is deleted when you press Ctrl+C.\n\n"
        f"  Console        {url}/console/sign-in#once={sign_in_token}\n"
        f"  API reference  {url}/docs\n"
        f"  Key            {key}\n\n"
        f"curl {url}/predict -H 'Authorization: Bearer {key}' "
        f"-H 'Content-Type: application/json' -d {shlex.quote(order)}\n"
    )


def _is_active(installation: Installation, version: str) -> bool:
    return installation.state.model_version == version


def print_rows(rows: Mapping[str, Row], currency: str) -> None:
    print_table(
        ["", "tp", "fp", "fn", "tn", "precision", "recall", f"cost, {currency}", "saving"],
        [
            (
                name, *(f"{count:,}" for _, count in row.confusion), percent(row.precision),
                percent(row.recall), money(row.cost), percent(row.saving),
            )
            for name, row in rows.items()
        ],
    )  # fmt: skip
    say("tp: late, alerted. fp: a needless call. fn: late, unwarned. tn: on time, no alert.")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int = 1
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for n, name in enumerate(header):
        table.add_column(name, justify="left" if n < numbers_from else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    # Names come from users' files, so nothing in them is markup.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = max(console.width, 120)
    console.print(table)


def _day(instant: times.Instant, zone: str) -> str:
    return times.local_day(instant, zone).isoformat()


def money(amount: float) -> str:
    return f"{amount:,.2f}".removesuffix(".00")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _auc(auc: float | None) -> str:
    return "–" if auc is None else f"{auc:.3f}"
