"""The manual's examples work, and it leaves nothing out."""

import os
import re
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import typer

from app.cli import cli
from app.client.replay import orders_of, outcomes_of
from app.demo import simulation
from app.domain import times
from app.domain.health import SENTENCES
from app.domain.policy import Policy
from app.errors import LatecallError
from app.settings import Settings
from tests.support.installations import PROGRAM
from tests.support.orders import as_file, at, recent_orders, risky

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A refusal must fail the example. Older releases of curl have no --json.
CURL = """
curl() { case "$*" in *--json*) set -- -H Content-Type:application/json "${@/#--json/-d}";; esac
         command curl --silent --show-error --fail "$@"; }
"""


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize(
    "path", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(path, business, model_folder, require):
    require(shutil.which("curl"), "curl")
    history = simulation.simulate(date(2026, 11, 20), 14, orders_a_day=150)
    pl.read_parquet(as_file(history, business.folder / "h.parquet")).write_csv(
        business.folder / "history.csv"
    )
    since = simulation.simulate(date(2026, 12, 4), 2, orders_a_day=150)
    pl.read_parquet(as_file(since, business.folder / "h.parquet")).write_csv(
        business.folder / "since.csv"
    )
    live = recent_orders(3, orders_a_day=100).with_columns(cancelled_at=pl.lit(None, pl.Int64))
    with business.adopt(model_folder).serve() as server:
        orders = [*orders_of(live, simulation.FIELDS), risky(order_id="A-2001")]
        ended = outcomes_of(live.filter(pl.col("delivered_at") < times.now()))
        server.ops.post("/predict/batch", json={"orders": orders})
        server.ops.post("/outcomes", json={"outcomes": ended, "complete_through": at(0)})
        env = os.environ | business.env | {"URL": server.url, "KEY": business.admin_key}
        env["PATH"] = f"{PROGRAM.parent}{os.pathsep}{env['PATH']}"
        for language, code in EXAMPLE.findall(path.read_text()):
            command = (
                ["bash", "-ec", CURL + code] if language == "sh" else [sys.executable, "-c", code]
            )
            done = subprocess.run(
                command, cwd=business.folder, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stderr}"


def commands(group, name="latecall"):
    for word, command in getattr(group, "commands", {}).items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield (
                f"{name} {word}",
                [o for p in command.params for o in p.opts if o.startswith("--")],
            )


def test_every_command_and_option_is_documented():
    reference = page("reference.md")
    file_options = reference.partition("The [file options]")[2].partition("\n\n")[0]
    found = dict(commands(typer.main.get_command(cli)))
    assert "latecall models add" in found
    for name, options in found.items():
        [row] = re.findall(rf"^\| `{name}[ `].*", reference, re.MULTILINE)
        row += file_options if "file options" in row else ""
        assert [option for option in options if f"`{option}`" not in row] == [], name


def kinds(error):
    return [error, *(kind for child in error.__subclasses__() for kind in kinds(child))]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("reference.md", [f"LATECALL_{setting.upper()}" for setting in Settings.model_fields]),
        ("reference.md", [error("").problem()["type"] for error in kinds(LatecallError)]),
        ("thresholds.md", list(Policy.model_fields)),
        ("monitoring.md", list(SENTENCES)),
    ],
    ids=["settings", "errors", "policy", "findings"],
)
def test_every_name_is_documented(name, words):
    assert [word for word in words if f"`{word}`" not in page(name)] == []


def test_every_metric_is_documented_and_the_alert_rules_use_real_ones(server):
    server.ops.post("/outcomes", json={"outcomes": [], "complete_through": at(0)})
    exposed = set(re.findall(r"^latecall_\w+", server.ops.get("/metrics").text, re.MULTILINE))
    rules = (ROOT / "deploy" / "prometheus-rules.yaml").read_text()
    assert set(re.findall(r"latecall_\w+", rules)) <= exposed
    families = {
        re.sub(r"_(bucket|count|sum)$", "", n) for n in exposed if not n.endswith("_created")
    }
    assert [name for name in families if name not in page("monitoring.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    assert [link for link in links if not (path.parent / link).exists()] == []
