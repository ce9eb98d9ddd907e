"""The long lists that forms offer, and the names of weekdays and units, in one language."""

from functools import cache
from zoneinfo import available_timezones

import phonenumbers
from babel import Locale, units

from app.console.language import LOCALES, Language
from app.domain.hours import WEEKDAYS
from app.domain.text import plain_words


def weekdays(language: Language) -> dict[str, str]:
    names = Locale.parse(LOCALES[language]).days["stand-alone"]["wide"]
    return {day: names[number] for number, day in enumerate(WEEKDAYS)}


def unit_of_time(language: Language, amount: float, unit: str) -> str:
    """`unit` is minutes, hours or days."""
    return units.format_unit(amount, f"duration-{unit[:-1]}", locale=LOCALES[language])


def countries(language: Language) -> dict[str, str]:
    names = Locale.parse(LOCALES[language]).territories
    named = {code: names.get(code, code) for code in phonenumbers.SUPPORTED_REGIONS}
    return dict(sorted(named.items(), key=lambda country: plain_words(country[1])))


@cache
def time_zones() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")
