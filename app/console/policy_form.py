"""The policy as the fields of a form, and those fields as changes to the policy."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from app.console.language import Language, choose
from app.console.typed_numbers import as_typed, read_number
from app.domain.costs import PRICES
from app.domain.hours import CLOSED, WEEKDAYS
from app.domain.policy import Policy
from app.errors import BadInput
from app.services.shared.bodies import read_json, validated

MINUTES_IN = {"days": 24 * 60, "hours": 60, "minutes": 1}
IN_PERCENT = {"threshold": "threshold_percent", "control_share": "control_share_percent"}

_TEXTS = ("currency", "timezone", "country")
_NUMBERS = (
    *PRICES,
    "daily_capacity",
    "lease_minutes",
    "retry_minutes",
    "max_attempts",
    "contact_retention_days",
)
_DAILY_LIMITS = {day: f"{day}_capacity" for day in WEEKDAYS}
_MIDNIGHT, _END_OF_DAY = "00:00", "24:00"


def fields(policy: Policy, language: Language) -> dict[str, str]:
    """What each field of the form holds, in the reader's language."""
    typed = {name: getattr(policy, name) or "" for name in _TEXTS}
    numbers: dict[str, Any] = {name: getattr(policy, name) for name in _NUMBERS}
    limits: Mapping[str, Any] = {}
    if isinstance(policy.daily_capacity, dict):
        limits, numbers["daily_capacity"] = policy.daily_capacity, None
    numbers |= {field: limits.get(day) for day, field in _DAILY_LIMITS.items()}
    for name, field in IN_PERCENT.items():
        share = getattr(policy, name)
        numbers[field] = None if share is None else float(Decimal(repr(share)) * 100)
    numbers["notice"], typed["notice_unit"] = in_largest_unit(policy.notice_minutes)
    week: Mapping[str, Any] = policy.calling_hours or {}
    for day in WEEKDAYS:
        opens, _, closes = week.get(day, "").replace(CLOSED, "").partition("-")
        typed |= {f"{day}_opens": opens, f"{day}_closes": closes.replace(_END_OF_DAY, _MIDNIGHT)}
    typed["shadow"] = "true" if policy.shadow else "false"
    return typed | {name: _written(number, language) for name, number in numbers.items()}


def changes(typed: Mapping[str, str], before: Policy, language: Language) -> dict[str, Any]:
    """Only what differs from `before`, which the form showed. So an old form reverts nothing.

    Values are not checked here. One that cannot be read stays text, for the policy to refuse.
    """
    untouched = dict(before) | read(fields(before, language), language)
    entered = read(typed, typed_in(typed, language))
    return {name: value for name, value in entered.items() if value != untouched[name]}


def seen(typed: Mapping[str, str]) -> Policy | None:
    """The policy that was in force when the form was drawn."""
    if not (text := typed.get("seen")):
        return None
    return validated(Policy, read_json(text.encode(errors="replace"), "seen"))


def typed_in(typed: Mapping[str, str], language: Language) -> Language:
    """The language that the form was filled in with. The reader may have changed it since."""
    return choose(typed.get("typed_in"), language)


def kept(typed: Mapping[str, str], language: Language) -> dict[str, str]:
    """What was typed, to show again. If the language has changed, numbers follow it."""
    values = dict(typed)
    if (before := typed_in(typed, language)) != language:
        for name in values.keys() & {*_NUMBERS, *IN_PERCENT.values(), "notice"}:
            if isinstance(number := _number(values[name], before), int | float):
                values[name] = _written(number, language)
    return values


def at_fault(error: BadInput) -> list[str]:
    """The settings that are wrong. For a day's fault, also `setting.day`."""
    places = [fault["loc"] for fault in error.extras.get("errors", ())]
    names = (".".join(map(str, place[:depth])) for place in places for depth in (1, 2))
    return list(dict.fromkeys(names))


def in_largest_unit(minutes: float | None) -> tuple[float | None, str]:
    """The amount and its unit: 4,320 minutes are 3 days, and 90 stay 90 minutes."""
    if minutes is None:
        return None, "hours"
    unit = next((unit for unit, size in MINUTES_IN.items() if minutes % size == 0), "minutes")
    return minutes / MINUTES_IN[unit], unit


def read(typed: Mapping[str, str], language: Language) -> dict[str, Any]:
    """The settings that these fields speak of. A form may have only some of them."""
    values: dict[str, Any] = {name: typed[name].strip() or None for name in _TEXTS if name in typed}
    values |= {name: _number(typed[name], language) for name in _NUMBERS if name in typed}
    if "threshold" in typed:
        # The explorer's script writes this one, so it is the same in every language.
        with BadInput.naming("threshold"):
            values["threshold"] = float(typed["threshold"]) if typed["threshold"] else None
    for name, field in IN_PERCENT.items():
        if field in typed:
            values[name] = _number(typed[field], language, times=Decimal("0.01"))
    if "notice" in typed:
        minutes = MINUTES_IN.get(typed.get("notice_unit", ""), 1)
        values["notice_minutes"] = _number(typed["notice"], language, times=Decimal(minutes))
    if "shadow" in typed:
        values["shadow"] = typed["shadow"] == "true"
    hours = {day: _hours(typed, day) for day in WEEKDAYS}
    is_always_open = set(hours.values()) == {CLOSED}
    if "mon_opens" in typed:
        values["calling_hours"] = None if is_always_open else hours
    limits = {day: _number(typed.get(field, ""), language) for day, field in _DAILY_LIMITS.items()}
    if any(limit is not None for limit in limits.values()):
        usual = values.get("daily_capacity")
        for day in (day for day, limit in limits.items() if limit is None):
            is_closed = hours[day] == CLOSED and not is_always_open
            limits[day] = 0 if is_closed and usual is None else usual
        values["daily_capacity"] = limits
    return values


def _hours(typed: Mapping[str, str], day: str) -> str:
    opens, closes = (typed.get(f"{day}_{end}", "").strip() for end in ("opens", "closes"))
    if not (opens or closes):
        return CLOSED
    # A browser's time field cannot hold 24:00.
    return f"{opens}-{_END_OF_DAY if closes == _MIDNIGHT else closes}"


def _number(text: str, language: Language, times: Decimal = Decimal(1)) -> float | str | None:
    try:
        number = float(read_number(text, language) * times)
    except (ArithmeticError, ValueError):
        return text.strip() or None
    return int(number) if number.is_integer() else number


def _written(number: float | None, language: Language) -> str:
    return "" if number is None else as_typed(number, language)
