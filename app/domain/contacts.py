"""Telling a person's contact details from an order's other fields."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from app.domain.text import plain_words

ContactKind: TypeAlias = Literal["phone", "name", "email", "address"]

_PERSON = (
    "customer|cust|client|buyer|recipient|receiver|consignee|contact|user|person|sender|shipping"
    "|billing|ship ?to|bill ?to|driver|rider|khach ?hang|khach|kh|nguoi ?(?:nhan|mua|gui|dat)"
    "|tai ?xe"
)
# Each pattern must reach the end of the name: `phone_verified` and `address_district` are about a
# contact detail without being one.
_ENDS = (
    rf"(?: ?(?:{_PERSON}|nhan|giao|lay|hang|lien ?he|home|work|alt|raw|full|text|\d\d?"
    r"|primary|secondary|main|backup|other|formatted|e 164|chinh|phu|vi|en)){0,4}$"
)
_NAMES: dict[ContactKind, str] = {
    "email": rf"(?:^| |{_PERSON})(?:e ?mail|^mail|thu dien tu)(?: ?(?:address|addr|id))?",
    "phone": (
        rf"(?:^| |{_PERSON})(?:(?:tele|cell|mobile)?phone|mobile|tel|msisdn|whatsapp|zalo|fax|sdt"
        r"|so ?dt|(?:so ?)?dien ?thoai|di ?dong|contact(?= ?n))(?: ?(?:number|num|no|nr))?"
    ),
    "address": (
        rf"(?:^| |{_PERSON}|delivery)(?:address|addr|street|dia ?chi|so ?nha|house n(?:umber|o))"
        r"(?: ?(?:line|name|detail|chi tiet|cu the))?"
    ),
    "name": (
        rf"(?:^|(?:^| )(?:{_PERSON}|first|last|middle|given|family|full|sur) ?)name"
        r"|^(?:ho ?(?:va ?)?)?ten|^(?:recipient|receiver|consignee|nguoi ?nhan|khach ?hang)"
    ),
}
_NOT_A_DETAIL = re.compile(
    r"^(?:is|has|have|same|co|on|via|from|by|use[sd]?|new|valid|verified) |^ten hang$"
    r"|\b(?:distance|km|count) "
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(?:\.[^@\s.]+)+")
_PHONE = re.compile(
    r"\(?(?:\+|00)[1-9](?:[ .()-]{0,2}\d){8,14}"
    r"|\(?0[1-9](?:[ .()-]{0,2}\d){8,9}"
    r"|\(\d{2,3}\) ?\d{3,5}[ -]\d{4}|\d{3}-\d{3}-\d{4}"
)
_DATE = re.compile(r"\d\d[.-]\d\d[.-]\d{4}\b")
_PHONE_IN_TEXT = re.compile(rf"(?<![\w.-])(?!{_DATE.pattern})(?:{_PHONE.pattern})(?!\w)")
_NOTE = r"\b(?:notes?|comments?|instructions?|memo|ghi ?chu)\b"
_SOMEONE = rf"^(?:{_PERSON}|deliver ?to)(?: ?(?:info|details?))?$"
_MAY_NAME_SOMEONE = re.compile(f"{_SOMEONE}|{_NOTE}")
_CONTACT_WORD = re.compile(
    rf"{_SOMEONE}|{_NOTE}|phone|mobile|mail|addr|street|names?\b|contact|recipient|receiver|consignee"
    r"|msisdn|whatsapp|zalo|birth|sdt|dien ?thoai|di ?dong|dia ?chi|so ?nha|nguoi ?nhan|ho ?ten"
    r"|\b(?:tel|fax|dob|ten|lien he|remarks?|message)\b"
)
_SOMEONE_ELSE = re.compile(
    r"driver|rider|courier|shipper|seller|merchant|sender|tai ?xe|nguoi ?(?:gui|ban)"
    r"|\b(?:store|shop|hub|warehouse|kho|agent|fax)\b"
)
_LONGEST_EMAIL = 254


@lru_cache(maxsize=4096)
def contact_kind(name: str) -> ContactKind | None:
    """The contact detail that a field of this name holds, in English or Vietnamese."""
    words = plain_words(name)
    if _NOT_A_DETAIL.search(words):
        return None
    return next(
        (kind for kind, said in _NAMES.items() if re.search(f"(?:{said}){_ENDS}", words)), None
    )


@lru_cache(maxsize=4096)
def is_someone_elses(name: str) -> bool:
    """A driver's or a seller's details come with many customers' orders."""
    return _SOMEONE_ELSE.search(plain_words(name)) is not None


def customer_detail(name: str) -> ContactKind | None:
    return None if is_someone_elses(name) else contact_kind(name)


def holds_customer_phone(name: str, value: object) -> bool:
    """Of one of an order's contact details: by its name, or by starting with a number."""
    if kind := contact_kind(name):
        return kind == "phone" and not is_someone_elses(name)
    is_phone = isinstance(value, str) and _PHONE_IN_TEXT.match(value) is not None
    return is_phone and not is_someone_elses(name)


def looks_like_contact(value: str) -> bool:
    """An e-mail address, or a phone number written so that it cannot be an amount."""
    if len(value) > _LONGEST_EMAIL:
        return False
    value = value.strip()
    if "@" in value:
        return _EMAIL.fullmatch(value) is not None
    return _PHONE.fullmatch(value) is not None and not _DATE.match(value)


def is_personal(name: str, value: object) -> bool:
    """Whether an order's extra field must be kept, and erased, with the contact details."""
    if contact_kind(name):
        return True
    if not isinstance(value, str):
        return False
    if looks_like_contact(value) or _PHONE_IN_TEXT.search(value):
        return True
    words = value.split()
    has_email = "@" in value and any(looks_like_contact(word.strip(".,;<>()")) for word in words)
    return has_email or (len(words) > 1 and _MAY_NAME_SOMEONE.search(plain_words(name)) is not None)


@lru_cache(maxsize=4096)
def may_be_personal(name: str) -> bool:
    """Whether a contact word stands anywhere in a field's name."""
    return bool(contact_kind(name) or _CONTACT_WORD.search(plain_words(name)))


def contact_details(*sent: Mapping[str, Any]) -> dict[str, Any]:
    """Without nulls, and with the first of each kind under its plain name, such as `phone`."""
    details: dict[str, Any] = {}
    for name, value in (item for each in sent for item in each.items()):
        if value is not None and value not in details.values():
            choices = (customer_detail(name) or name, name, f"other {name}")
            details[next((key for key in choices if key not in details), name)] = value
    return details
