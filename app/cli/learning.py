"""The commands that work on files of orders."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import options as o
from app.cli.options import option
from app.errors import BadInput, LatecallError


@o.reads_a_file
def train(
    file: Annotated[
        Path | None, typer.Argument(help="A history. Default: all that is stored.")
    ] = None,
    drop: o.Drop = None,
    like: Annotated[
        Path | None, option("Keep only the fields of this sample order.", metavar="ORDER.json")
    ] = None,
    until: o.Until = None,
    activate: Annotated[bool, option("Serve the new model at once.", "--activate")] = False,
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """Train a model. The first becomes active; a later one waits to be activated."""
    from app.cli import show
    from app.services.models import train, versions
    from app.services.shared.bodies import read_json

    installation = o.installation()
    sample = read_json(like.read_bytes(), str(like)) if like else None
    if like and not isinstance(sample, dict):
        raise BadInput.at("like", f"{like} must hold one order, as a JSON object")
    with show.progress("Reading") as progress:
        source = o.upload(file, file_options) if file else None
        history = train.read(
            installation,
            source,
            timezone=file_options["timezone"],
            drop=drop or (),
            like=sample,
            until=until,
        )
        trained = train.train(
            installation, history, source=file.name if file else "stored orders", progress=progress
        )
        refusal = None
        progress("Saving", 1)
        try:
            version = trained.manifest.version
            versions.activate_new(installation, version, by=o.user(), asked=activate)
        except LatecallError as error:
            refusal = error
    show.trained(installation.refreshed(), trained, as_json=as_json)
    if refusal:
        raise refusal


@o.reads_a_file
def score(
    file: o.File,
    out: Annotated[Path, option("Its ending gives the format.", metavar="FILE")],
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """Add late_probability and alert to a file of orders. Nothing is stored."""
    from app.cli import show
    from app.services.evaluation import scoring

    scored = scoring.score_file(o.installation(create=False), o.upload(file, file_options), out)
    if as_json:
        return show.document(scored)
    show.warnings(scored.warnings)
    return show.say(f"{scored.orders:,} orders, {scored.alerts:,} alerts: {out}")


@o.reads_a_file
def backtest(
    file: o.File,
    start: Annotated[str, option("The first month to score.", "--from", metavar="DATE")],
    until: o.Until = None,
    predictions: o.Predictions = None,
    drop: o.Drop = None,
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """Score each month with a model trained on what was known when it began."""
    from app.cli import show
    from app.files.export import format_of, write_table
    from app.services.models.backtest import backtest

    installation, out_format = o.installation(create=False), predictions and format_of(predictions)
    with show.progress("Reading") as progress:
        source = o.upload(file, file_options)
        figures, scores = backtest(
            installation, source, start, until, drop=drop or (), progress=progress
        )
    if predictions and out_format:
        write_table(scores, predictions, out_format, installation.policy.timezone)
    return show.document(figures) if as_json else show.backtest(figures)


@o.reads_a_file
def replay(
    file: o.File,
    url: Annotated[str, option("A running latecall.", "--url", metavar="URL")],
    key: Annotated[str, option("A checkout or ops key.", "--key", metavar="KEY")],
    start: Annotated[str | None, option("Start at this date.", "--from", metavar="DATE")] = None,
    until: o.Until = None,
    predictions: o.Predictions = None,
    **file_options: Any,
) -> None:
    """Send a history's orders and outcomes to a service, in the order that they happened."""
    from app.cli import show
    from app.client.order_system import OrderSystem
    from app.client.replay import replay_file
    from app.files.export import format_of, write_table

    out_format = predictions and format_of(predictions)
    with show.progress("Reading") as progress:
        source = o.upload(file, file_options)
        results = replay_file(OrderSystem(url, key), source, start, until, progress)
    if predictions and out_format:
        write_table(results, predictions, out_format, "UTC")
    show.say(f"{results.height:,} orders sent, {results['alert'].sum():,} alerts.")
