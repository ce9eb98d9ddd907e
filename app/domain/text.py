"""One spelling for names and values that people write in many ways."""

import re
import unicodedata
from functools import lru_cache
from typing import Annotated

from pydantic import StringConstraints

# No database or terminal takes a NUL well. The pattern also makes Pydantic refuse lone surrogates.
STORABLE = r"^[^\x00]*$"
LONGEST_TEXT = 2000
Text = Annotated[str, StringConstraints(strict=True, pattern=STORABLE, max_length=LONGEST_TEXT)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=STORABLE, min_length=1, max_length=200),
]

_WHOLE_NUMBER = re.compile(r"([0-9]+)(?:\.0+)?")
LONGEST_NAME = 200


def tidy(text: str) -> str:
    """Composed Unicode, in lower case, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text.lower()).split())


def field_name(header: str) -> str:
    """`" Distance KM"` and `"distance-km"` are both `distance_km`."""
    return re.sub(r"[\s_-]+", "_", tidy(header)).strip("_")


def plain_words(name: str) -> str:
    """A name as unaccented words, to tell what it means: `"SốĐiệnThoại"` is `"so dien thoai"`."""
    letters = unicodedata.normalize("NFKD", name.replace("đ", "d").replace("Đ", "D"))
    unaccented = letters.encode("ascii", errors="ignore").decode()
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", unaccented)).lower()


def category(value: str | int | float | bool | None, digits: int = 0) -> str | None:
    """The one spelling of a category: `7`, `7.0`, `"7"` and `"07"` are the same.

    Whole numbers are padded to `digits`, so that a postcode keeps the zero a spreadsheet dropped.
    """
    return None if value is None else _spelling(str(value).strip()[:LONGEST_NAME], digits)


@lru_cache(maxsize=65_536)
def _spelling(written: str, digits: int) -> str | None:
    text = tidy(written)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1].lstrip("0").zfill(max(digits, 1))
    return text or None


def order_id(value: str | int) -> str:
    """The number 1001 and the text "1001" name the same order. Letter case matters."""
    return unicodedata.normalize("NFC", str(value).strip())
