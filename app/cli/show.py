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
from app.domain.evaluation import Evaluation, Row
from app.services.shared.installation import Installation
from app.services.shared.order_schema import example_order
from app.store.keys import Key

if TYPE_CHECKING:
    from app.services.models.backtest import Backtest
    from app.services.models.train import Trained
    from app.services.models.versions import Compared, ModelSummary

_NAMES = {
    "model": "this model",
    "textbook": "textbook logistic",
    "never_alert": "never alert",
    "always_alert": "always alert",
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
    _table(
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
        _rows({_NAMES[name]: row for name, row in held_out.rows.items()}, held_out.currency)
    return next_step(installation, manifest.version)


def next_step(installation: Installation, version: str) -> None:
    if _is_active(installation, version):
        say(f"Model {version} is active.")
    else:
        say(f"Model {version} is saved. To serve it: latecall models activate {version}")


def evaluation(result: Evaluation) -> None:
    warnings(result.warnings)
    say(f"{result.orders:,} orders, {result.late:,} late; {result.pending:,} not yet due or known.")
    rows: dict[str, Row] = {
        "as decided" if result.threshold is None else f"at {result.threshold:.4g}": result
    }
    for row in result.candidates:
        if row.threshold != result.threshold:
            rows[f"at {row.threshold:.4g}"] = row
    if result.optimum:
        rows[f"optimum, {result.optimum.threshold:.4g}"] = result.optimum
    rows |= {_NAMES[name]: row for name, row in result.baselines}
    _rows(rows, result.costs.currency)
    if best := result.recommended:
        say(f"Recommended: {best.threshold:.4g}, at {_money(best.cost)} {result.costs.currency}.")
    elif result.candidates:
        say(f"No candidate stays within {result.max_alerts:,} alerts.")
    if result.optimum:
        say("The optimum was found on this same batch, so it is optimistic.")


def backtest(result: "Backtest") -> None:
    warnings(result.warnings)
    periods: list[tuple[str, Any]] = [*((m.month, m) for m in result.months), ("pooled", result)]
    ours = ["orders", "late", "alerts", "cost", "saving", "AUC"]
    _table(
        ["month", *ours, "textbook", "its AUC", "no model"],
        [
            (
                name, f"{e.orders:,}", f"{e.late:,}", f"{e.alerts:,}", _money(e.cost),
                _share(e.saving), _auc(e.roc_auc), _share(e.logistic.saving),
                _auc(e.logistic.roc_auc), _money(min(row.cost for _, row in e.baselines)),
            )
            for name, e in periods
        ],
    )  # fmt: skip
    say(f"Costs in {result.costs.currency}. No model: the cheaper of never and always alerting.")


def models(found: Sequence["ModelSummary"]) -> None:
    _table(
        ["version", "", "from", "orders", "held-out saving", "AUC"],
        [
            (
                m.version, "active" if m.active else "", m.source or m.problem or "",
                f"{m.orders or 0:,}", _share(m.saving), _auc(m.roc_auc),
            )
            for m in found
        ],
        numbers_from=3,
    )  # fmt: skip


def comparison(result: "Compared", *, active: str | None) -> None:
    warnings(result.warnings)
    say(f"On {result.orders:,} orders from {result.since}, which neither was trained on:")
    costs = [("A", result.a, _money(result.cost_a)), ("B", result.b, _money(result.cost_b))]
    _table(["", "version", f"cost, {result.currency}"], costs, numbers_from=2)
    low, high = map(_money, result.interval)
    say(f"B less A: {_money(result.difference)} (95% interval: {low} to {high}).")
    say(f"{result.cheaper} is cheaper." if result.cheaper else "The data cannot tell them apart.")
    say(f"Model {active} is active.")


def keys(found: Sequence[Key]) -> None:
    rows = [(key.name, key.role, times.to_text(key.created_at)[:10]) for key in found]
    _table(["name", "role", "created"], rows, numbers_from=3)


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


def _rows(rows: Mapping[str, Row], currency: str) -> None:
    _table(
        ["", "tp", "fp", "fn", "tn", "precision", "recall", f"cost, {currency}", "saving"],
        [
            (
                name, *(f"{count:,}" for _, count in row.confusion), _share(row.precision),
                _share(row.recall), _money(row.cost), _share(row.saving),
            )
            for name, row in rows.items()
        ],
    )  # fmt: skip
    say("tp: late, alerted. fp: a needless call. fn: late, unwarned. tn: on time, no alert.")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int = 1) -> None:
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


def _money(amount: float) -> str:
    return f"{amount:,.2f}".removesuffix(".00")


def _share(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _auc(auc: float | None) -> str:
    return "–" if auc is None else f"{auc:.3f}"
