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


def next_step(installation: Installation, version: str) -> None:
    if is_active(installation, version):
        say(f"Model {version} is active.")
    else:
        say(f"Model {version} is saved. To serve it: latecall models activate {version}")


def models(found: Sequence["ModelSummary"]) -> None:
    print_table(
        ["version", "", "from", "orders", "held-out saving", "AUC"],
        [
            (
                m.version, "active" if m.active else "", m.source or m.problem or "",
                f"{m.orders or 0:,}", percent(m.saving), auc_text(m.roc_auc),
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
        f"curl {url}/predict --noproxy 127.0.0.1 -H 'Authorization: Bearer {key}' "
        f"-H 'Content-Type: application/json' -d {shlex.quote(order)}\n"
    )


def is_active(installation: Installation, version: str) -> bool:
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


def money(amount: float) -> str:
    return f"{amount:,.2f}".removesuffix(".00")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def auc_text(auc: float | None) -> str:
    return "–" if auc is None else f"{auc:.3f}"
