"""Phone numbers as people write them: several to a field, with names and extensions."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

import phonenumbers
from babel.core import get_global
from phonenumbers import Leniency, PhoneNumberFormat, PhoneNumberMatcher

from app.domain.contacts import holds_customer_phone
from app.domain.policy import Policy

SHARED_BY_A_PLACEHOLDER = 100
"""A number that this many stored orders have is not one customer's."""

_TAIL_DIGITS = 7
_MOST_FIELDS, _MOST_CHARACTERS, _MOST_TAILS = 4, 160, 48
_RUN = re.compile(r"\d+(?:[\W_]{1,4}\d+)*")
_GROUP = re.compile(r"(\d+)(?=([ .-]\d)?)")
_ONE_NUMBER = re.compile(r"\+?\d(?:[ .()-]{0,2}\d){6,14}(?!\d)")
# The matcher reads two numbers with only a space or a dash between them as one that is too long.
_BEFORE_ANOTHER = re.compile(r"(\d(?:[ .()-]{0,2}\d){8,13}?)[ .-]+(?=[0+](?:[ .()-]{0,2}\d){8})")


class Phone(NamedTuple):
    key: str
    """Its one spelling: E.164, or only the digits where its country is unknown."""
    written: str
    dial: str
    """For a `tel:` link."""

    @property
    def tail(self) -> int:
        return int(self.key.lstrip("+")[-_TAIL_DIGITS:])

    @property
    def is_filler(self) -> bool:
        """Such as 0000000000 or 1111111111."""
        return len(set(self.key[-9:])) == 1 and self.key[-1] in "01"


def country_of(policy: Policy) -> str | None:
    return policy.country or _country_of_zone(policy.timezone)


def phones_of(contact: Mapping[str, Any] | None, country: str | None) -> list[Phone]:
    """The customer's numbers, each once, in the order in which they were sent."""
    found: dict[str, Phone] = {}
    for phone in chain.from_iterable(phones_in(text, country) for text in _texts(contact)):
        found.setdefault(phone.key, phone)
    return list(found.values())


def phones_in(text: str, country: str | None) -> tuple[Phone, ...]:
    """Only the start of a very long text is read, and the number that it cuts is left out."""
    found = _read(text[:_MOST_CHARACTERS], country)
    is_cut = len(text) > _MOST_CHARACTERS and len(found) > 1
    return found[:-1] if is_cut else found


def tails(contact: Mapping[str, Any] | None) -> list[int]:
    """What an order is indexed by: the last digits of everything that could be one of its numbers.

    Parsing is slow and depends on the country. This is quick and does not, and it includes the
    tail of each of `phones_of`. So a search looks a tail up, and then parses the few orders found.
    """
    found: dict[int, None] = {}
    for text in _texts(contact):
        for run in _RUN.findall(text, 0, _MOST_CHARACTERS):
            digits = ""
            for group, goes_on in _GROUP.findall(run):
                digits += group
                if len(digits) >= _TAIL_DIGITS + bool(goes_on):
                    found[int(digits[-_TAIL_DIGITS:])] = None
    return list(islice(found, _MOST_TAILS))


def _texts(contact: Mapping[str, Any] | None) -> list[str]:
    """A spreadsheet may have made a number of the phone."""
    return [
        f"{value:.0f}" if isinstance(value, float) else str(value)
        for name, value in (contact or {}).items()
        if holds_customer_phone(name, value)
    ][:_MOST_FIELDS]


@lru_cache(maxsize=4096)
def _read(text: str, country: str | None) -> tuple[Phone, ...]:
    text = _BEFORE_ANOTHER.sub(r"\1 / ", text)
    matches = PhoneNumberMatcher(text, country, leniency=Leniency.POSSIBLE, max_tries=20)
    found = [_parsed(match.raw_string, match.number) for match in matches]
    if not found:
        found = [_unplaced(written) for written in _ONE_NUMBER.findall(text)]
    return tuple(phone for phone in found if len(phone.dial) >= _TAIL_DIGITS)


def _parsed(written: str, number: phonenumbers.PhoneNumber) -> Phone:
    key = phonenumbers.format_number(number, PhoneNumberFormat.E164)
    extension = number.extension or ""
    dial = key if "+" in written else _unplaced(written).dial.removesuffix(extension)
    return Phone(key, written, f"{dial};ext={extension}" if extension else dial)


def _unplaced(written: str) -> Phone:
    digits = ("+" if "+" in written else "") + phonenumbers.normalize_digits_only(written)
    return Phone(digits, written, digits)


@cache
def _country_of_zone(timezone: str) -> str | None:
    territories = get_global("zone_territories")
    region = territories.get(timezone) or territories.get(
        get_global("zone_aliases").get(timezone, "")
    )
    return region if region in phonenumbers.SUPPORTED_REGIONS else None
