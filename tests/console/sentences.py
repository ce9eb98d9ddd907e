"""Every sentence that the console can show."""

from pathlib import Path

from babel.messages.extract import extract_from_dir

import app.console
from app.domain import health, notes, reasons, script
from app.ml.data import column_reasons
from app.services.evaluation.explorer import NEEDS_SCORES
from app.services.models import notices, train, training_run, trainings

_METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def sentences():
    folder = Path(app.console.__file__).parent
    marked = extract_from_dir(
        folder, _METHODS, {"**.html": {"silent": "false", "extensions": "jinja2.ext.do"}}
    )
    from_services = (
        *reasons.SENTENCES.values(),
        *script.SENTENCES.values(),
        *column_reasons.SENTENCES.values(),
        *(trainings.GONE, trainings.TOO_MANY, trainings.BUSY, trainings.INTERRUPTED),
        *(training_run.FAILED, training_run.STORED_ORDERS),
        train.TOO_GOOD,
        *notices.where_we_lose(0, None),
        *health.SENTENCES.values(),
        *notes.SENTENCES.values(),
        NEEDS_SCORES,
    )
    return list(dict.fromkeys([*(message for _, _, message, *_ in marked), *from_services]))
