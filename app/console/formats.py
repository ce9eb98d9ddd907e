"""Numbers, money, times and the services' sentences, as one language writes them."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from babel import Locale, dates, numbers

from app.console import file_notes, words
from app.console.language import LOCALES, N_, Language, translated, translations
from app.console.questions import without_options
from app.console.typed_numbers import as_typed
from app.domain import health, notes, reasons, times
from app.domain.health import Finding
from app.domain.notes import Note
from app.domain.reasons import Reason
from app.domain.script import Line
from app.domain.times import Instant

UNKNOWN = "–"

_ENGLISH_NUMBER = re.compile(r"-?[\d,]+(\.\d+)?(e[+-]\d+)?(%| .+)?")
_UTC_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_NEAR_DAYS = {-1: N_("yesterday"), 0: N_("today"), 1: N_("tomorrow")}
_TIME_ON_A_DAY = N_("{time} {day}")
_USERS_OWN = ("field", "value", "version")


class Formats:
    def __init__(self, language: Language, zone: str, currency: str) -> None:
        self.language = language
        self.zone = zone
        self.currency = currency
        self._locale = Locale.parse(LOCALES[language])
        self._gettext = translations(language).gettext

    def count(self, number: float | None) -> str:
        return self.number(number, "#,##0")

    def rate(self, number: float | None) -> str:
        return self.number(number, "#,##0.#")

    def share(self, share: float | None) -> str:
        return self.number(share, "#,##0%")

    def fine_share(self, share: float | None) -> str:
        return self.number(share, "#,##0.0%")

    def number(self, number: float | None, pattern: str = "#,##0.######") -> str:
        return UNKNOWN if number is None else numbers.format_decimal(number, pattern, self._locale)

    def brief(self, number: float) -> str:
        return numbers.format_compact_decimal(number, locale=self._locale, fraction_digits=1)

    def money(self, amount: float) -> str:
        return numbers.format_currency(amount, self.currency, locale=self._locale)

    def for_scripts(self) -> dict[str, Any]:
        """What a browser needs to write money as we do. Any text may be a currency here."""
        digits = numbers.get_currency_precision(self.currency)
        zero = self.number(0, f"0.{'0' * digits}" if digits else "0")
        before, _, after = self.money(0).partition(zero)
        locale = LOCALES[self.language].replace("_", "-")
        return {"locale": locale, "digits": digits, "before": before, "after": after}

    def day(self, day: date) -> str:
        return dates.format_date(day, locale=self._locale)

    def days(self, first: date, last: date) -> str:
        return f"{self.day(first)} – {self.day(last)}"

    def short_day(self, day: date) -> str:
        return dates.format_skeleton("MMMd", day, locale=self._locale)

    def moment(self, instant: Instant | None) -> str:
        """Today's are only a time, and a promise that is a date is only a date."""
        if instant is None:
            return UNKNOWN
        day = times.local_day(instant, self.zone)
        if instant == times.day_end(day, self.zone):
            return self.day(day)
        zone = dates.get_timezone(self.zone)
        clock = dates.format_time(times.to_datetime(instant), "short", zone, self._locale)
        is_today = day == times.local_day(times.now(), self.zone)
        return clock if is_today else f"{self.day(day)}, {clock}"

    def from_now(self, instant: Instant) -> str:
        minutes = round((instant - times.now()) / times.MINUTE) or 1
        return dates.format_timedelta(
            minutes * 60, threshold=2, add_direction=True, locale=self._locale
        )

    def value(self, value: Any) -> str:
        """Of an order's own field. Whole numbers may be codes, so they are left as they came."""
        if isinstance(value, float):
            return self.number(value)
        return UNKNOWN if value is None else str(value)

    def reason(self, reason: Reason) -> str:
        values = self._local(reason.values, value_is_number=reason.code == "field_number")
        if "field" in values:
            clock = translated(words.TABLES["CLOCK_FIELDS"], self.language)
            values["field"] = " / ".join(clock.get(n, n) for n in values["field"].split(" / "))
        return self._gettext(reasons.SENTENCES[reason.code]).format_map(values)

    def script(self, lines: list[Line]) -> str:
        return " ".join(line.said(self._aloud, self._gettext) for line in lines)

    def _aloud(self, instant: Instant) -> str:
        """A time as people say it, with no abbreviation."""
        day = times.local_day(instant, self.zone)
        near = _NEAR_DAYS.get((day - times.local_day(times.now(), self.zone)).days)
        said = self._gettext(near) if near else dates.format_date(day, "EEEE d MMMM", self._locale)
        if times.is_day_end(instant, self.zone):
            return said
        clock = dates.format_time(
            times.to_datetime(instant), "H:mm", dates.get_timezone(self.zone), self._locale
        )
        return self._gettext(_TIME_ON_A_DAY).format(time=clock, day=said)

    def finding(self, finding: Finding) -> str:
        values = self._local(finding.values, value_is_number=finding.code == "field_shifted")
        return self._gettext(health.SENTENCES[finding.code]).format(field=finding.field, **values)

    def note(self, note: Note) -> str:
        if note.code == "of_the_file":
            return self.file_note(note.message)
        return self._gettext(notes.SENTENCES[note.code]).format_map(self._local(note.values))

    def file_note(self, note: str) -> str:
        return file_notes.translated(without_options(note), self._gettext, self._figure)

    def duration(self, minutes: float) -> str:
        return dates.format_timedelta(
            round(minutes * 60), threshold=2, format="short", locale=self._locale
        )

    def typed(self, number: float | None) -> str:
        return "" if number is None else as_typed(number, self.language)

    def _local(self, values: Mapping[str, str], *, value_is_number: bool = False) -> dict[str, str]:
        own = set(_USERS_OWN) - ({"value"} if value_is_number else set())
        return {name: text if name in own else self._figure(text) for name, text in values.items()}

    def _figure(self, english: str) -> str:
        if _UTC_TIME.fullmatch(english):
            return self.moment(times.parse_time(english, self.zone))
        if not _ENGLISH_NUMBER.fullmatch(english):
            return english
        marks = numbers.get_group_symbol(self._locale) + numbers.get_decimal_symbol(self._locale)
        return english.translate(str.maketrans(",.", marks))
