"""Filling templates."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.console import charts, choices, policy_form, words
from app.console.formats import Formats
from app.console.language import NAMES, Language, translated, translations
from app.console.questions import without_options
from app.console.typed_numbers import as_typed
from app.domain import times

TEMPLATES = Path(__file__).with_name("templates")
STATIC = Path(__file__).with_name("static")


def render(template: str, formats: Formats, **context: Any) -> str:
    return _environment(formats.language).get_template(template).render(f=formats, **context)


@cache
def _environment(language: Language) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n", "jinja2.ext.do"],
    )
    catalogue = translations(language)
    environment.install_gettext_translations(catalogue, newstyle=True)  # type: ignore[attr-defined]
    environment.globals |= {
        name: translated(table, language)
        for name, table in words.TABLES.items()
        if name != "FAILURES"
    }
    environment.globals |= {
        "LANGUAGES": NAMES,
        "WEEKDAYS": choices.weekdays(language),
        "countries": partial(choices.countries, language),
        "time_zones": choices.time_zones,
        "IN_PERCENT": policy_form.IN_PERCENT,
        "in_largest_unit": policy_form.in_largest_unit,
        "unit_of_time": partial(choices.unit_of_time, language),
        "without_options": without_options,
        "as_typed": as_typed,
        "Axis": charts.Axis,
        "line": charts.line,
        "figures": charts.figures,
        "now": times.now,
        "zip": zip,
        # For the services' own sentences, which may quote a user and so must stay escaped.
        "translate": catalogue.gettext,
    }
    return environment
