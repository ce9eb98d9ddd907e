"""The commands that work on files of orders."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import options as o
from app.cli.options import option
from app.errors import BadInput, LatecallError

Events = Annotated[Path | None, option("Tracking events: order_id, event, at.", metavar="FILE")]
Notice = Annotated[
    str | None, option("Alert this long before the promise: 90m, 12h, 3d.", metavar="TIME")
]


@o.reads_a_file
def train(
    file: Annotated[
        Path | None, typer.Argument(help="A history. Default: all that is stored.")
    ] = None,
    events: Events = None,
    notice: Notice = None,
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
    from app.cli import show, show_training
    from app.services.models import notices, train, versions
    from app.services.shared.bodies import read_json

    installation, notice_minutes = o.installation(), notices.read_notice(notice)
    sample = read_json(like.read_bytes(), str(like)) if like else None
    if like and not isinstance(sample, dict):
        raise BadInput.at("like", f"{like} must hold one order, as a JSON object")
    with show.progress("Reading") as progress:
        source = o.history_upload(file, events, file_options) if file else None
        history = train.read(
            installation,
            source,
            events=o.events_upload(events, file_options),
            categories=file_options["category"] or (),
            timezone=file_options["timezone"],
            drop=drop or (),
            like=sample,
            until=until,
        )
        trained = train.train(
            installation,
            history,
            source=file.name if file else "stored orders",
            notice_minutes=notice_minutes,
            progress=progress,
        )
        refusal = None
        progress("Saving", 1)
        try:
            version = trained.manifest.version
            versions.activate_new(installation, version, by=o.user(), asked=activate)
        except LatecallError as error:
            refusal = error
    show_training.trained(installation.refreshed(), trained, as_json=as_json)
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
    events: Events = None,
    notice: Notice = None,
    outcomes_every: Annotated[
        str | None, option("Know outcomes and events only this often: 1d.", metavar="TIME")
    ] = None,
    calling_hours: Annotated[
        list[str] | None, option("08:00-20:00, or sun=closed. Repeatable.", metavar="HOURS")
    ] = None,
    daily_capacity: Annotated[
        list[str] | None, option("The most calls a day: 150, or sun=0. Repeatable.", metavar="N")
    ] = None,
    drop: o.Drop = None,
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """Score each month with a model trained on what was known when it began."""
    from app.cli import show, show_training
    from app.domain.period import Period
    from app.files.export import format_of, write_table
    from app.services.models import train
    from app.services.models.backtest import Scenario, backtest

    installation, out_format = o.installation(create=False), predictions and format_of(predictions)
    with show.progress("Reading") as progress:
        source = o.history_upload(file, events, file_options)
        history = train.read(
            installation, source, events=o.events_upload(events, file_options), drop=drop or ()
        )
        period = Period.until(start, until, history.timezone)
        scenario = Scenario(
            notice=notice,
            outcomes_every=outcomes_every,
            calling_hours=calling_hours or (),
            daily_capacity=daily_capacity or (),
        )
        figures, scores = backtest(installation.policy, history, period, scenario, progress)
    if predictions and out_format:
        write_table(scores, predictions, out_format, history.timezone)
    return show.document(figures) if as_json else show_training.backtest(figures)


@o.reads_a_file
def replay(
    file: o.File,
    url: Annotated[str, option("A running latecall.", "--url", metavar="URL")],
    key: Annotated[str, option("A checkout or ops key.", "--key", metavar="KEY")],
    start: Annotated[str | None, option("Start at this date.", "--from", metavar="DATE")] = None,
    until: o.Until = None,
    predictions: o.Predictions = None,
    events: Events = None,
    **file_options: Any,
) -> None:
    """Send a history's orders, events and outcomes to a service, in their own order."""
    from app.cli import show
    from app.client.order_system import OrderSystem
    from app.client.replay import replay_file
    from app.files.export import format_of, write_table

    out_format = predictions and format_of(predictions)
    with show.progress("Reading") as progress:
        source = o.history_upload(file, events, file_options)
        results = replay_file(
            OrderSystem(url, key),
            source,
            o.events_upload(events, file_options),
            start,
            until,
            progress,
        )
    if predictions and out_format:
        write_table(results, predictions, out_format, "UTC")
    show.say(f"{results.height:,} orders sent, {results['alert'].sum():,} alerts.")


@o.reads_a_file
def import_history(
    file: o.File,
    events: Events = None,
    drop: o.Drop = None,
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """Store past orders as history. They feed live conditions and training, and never alert."""
    from app.cli import show
    from app.services.outcomes.importing import import_file

    imported = import_file(
        o.installation(),
        o.history_upload(file, events, file_options),
        o.events_upload(events, file_options),
        drop=drop or (),
    )
    if as_json:
        return show.document(imported)
    show.warnings(imported.warnings)
    return show.say(
        f"{imported.orders:,} orders: {imported.new:,} new, {imported.known:,} stored before. "
        f"{imported.events:,} new events."
    )
