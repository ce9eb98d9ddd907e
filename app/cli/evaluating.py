"""The command that works out what a labelled file costs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import options as o
from app.cli.options import option
from app.console.language import Language


@o.reads_a_file
def evaluate(
    context: typer.Context,
    file: o.File,
    threshold: Annotated[
        list[float] | None, option("One is the threshold; several are the candidates.", metavar="T")
    ] = None,
    max_alerts: Annotated[int | None, option("The most calls for the batch.", metavar="N")] = None,
    max_alerts_per_day: Annotated[float | None, option("The most a day.", metavar="N")] = None,
    days: Annotated[float | None, option("Days that the file covers.", metavar="N")] = None,
    cost_fp: Annotated[float | None, option("A needless call.", metavar="X")] = None,
    cost_fn: Annotated[float | None, option("A late order with no warning.", metavar="X")] = None,
    cost_tp: Annotated[float | None, option("A late order with a warning.", metavar="X")] = None,
    report: Annotated[
        Path | None, option("Also write it as one page, to send.", metavar="OUT.html")
    ] = None,
    language: Annotated[Language, option("Of that page.")] = "en",
    as_json: o.Json = False,
    **file_options: Any,
) -> None:
    """What each threshold costs on a labelled file."""
    from app.cli import show, show_figures
    from app.services.evaluation.evaluate import evaluate_file
    from app.services.evaluation.schemas import EvaluationOptions
    from app.services.shared.bodies import validated

    given = {name: context.params.get(name) for name in EvaluationOptions.model_fields}
    thresholds = threshold or []
    given["threshold"] = thresholds[0] if len(thresholds) == 1 else None
    given["thresholds"] = thresholds or None
    installation, options = o.installation(create=False), validated(EvaluationOptions, given)
    source = o.upload(file, file_options)
    if report:
        from app.console.document import write_document
        from app.services.evaluation.explorer import study_file

        study = study_file(installation, source, options)
        write_document(installation, study, report, subject=file.name, language=language)
        evaluation = study.evaluation
    else:
        evaluation = evaluate_file(installation, source, options)
    return show.document(evaluation) if as_json else show_figures.evaluation(evaluation)
