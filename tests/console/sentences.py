"""Every sentence that the console can show."""

from pathlib import Path

from babel.messages.extract import extract_from_dir

import app.console
from app.domain import health, notes, reasons, script
from app.services.evaluation.explorer import NEEDS_SCORES

_METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def sentences():
    folder = Path(app.console.__file__).parent
    marked = extract_from_dir(
        folder, _METHODS, {"**.html": {"silent": "false", "extensions": "jinja2.ext.do"}}
    )
    from_services = (
        *reasons.SENTENCES.values(),
        *script.SENTENCES.values(),
        *health.SENTENCES.values(),
        *notes.SENTENCES.values(),
        NEEDS_SCORES,
    )
    return list(dict.fromkeys([*(message for _, _, message, *_ in marked), *from_services]))
