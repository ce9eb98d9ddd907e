"""Filling templates."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.console import charts, words
from app.console.formats import Formats
from app.console.language import NAMES, Language, translated, translations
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
        extensions=["jinja2.ext.i18n"],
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
        "Axis": charts.Axis,
        "line": charts.line,
        "figures": charts.figures,
        "now": times.now,
        "zip": zip,
        # For the services' own sentences, which may quote a user and so must stay escaped.
        "translate": catalogue.gettext,
    }
    return environment
