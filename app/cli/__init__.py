"""The way in from the command line.

Commands import what they need when they run, so that `--help` answers at once.
"""

import gc
import os
import sys

import typer

from app.cli import admin, evaluating, feeds, learning, serving
from app.errors import LatecallError

cli = typer.Typer(
    help="Warn customers before their order is late, and know in money whether it pays.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serving.demo,
    serving.serve,
    learning.train,
    learning.score,
    evaluating.evaluate,
    learning.backtest,
    learning.replay,
    admin.backup,
    feeds.watermarks,
):
    cli.command()(command)
cli.command("import")(learning.import_history)
cli.add_typer(admin.models, name="models")
cli.add_typer(admin.keys, name="keys")


def run() -> None:
    """Exits with 2 for bad input, and with 1 where the machine is at fault."""
    # Before NumPy loads. On a busy machine, threads that wait for each other made training ten
    # times slower, and took checkout's core.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Importing leaves little garbage, and looking for it took a tenth of the start.
    gc.set_threshold(50_000)
    # A column's name that the terminal cannot show must not fail a command at its last step.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        cli()
    except LatecallError as error:
        _fail(error.detail, 2 if error.status < 500 or error.slug == "no-model" else 1)
    except OSError as error:
        if "omp" in str(error) and error.filename is None:
            _fail(
                f"LightGBM needs OpenMP: apt install libgomp1, or brew install libomp ({error})", 1
            )
        is_misnamed = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)
        _fail(str(error), 2 if is_misnamed else 1)


def _fail(message: str, status: int) -> None:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(status)
