"""Numbers in form fields: written and read with the marks of the page's language."""

import re
import unicodedata
from decimal import Decimal

from babel import numbers

from app.console.language import LOCALES, Language


def as_typed(number: float | Decimal, language: Language) -> str:
    """The text for a field. `read_number` gives exactly this number back."""
    return numbers.format_decimal(
        Decimal(str(number)), "#,##0.#", LOCALES[language], decimal_quantization=False
    )


def read_number(typed: str, language: Language) -> Decimal:
    """Raises ValueError for text that is not a number.

    The language decides only where the text could mean two things: `60.000` is 60000 in Vietnamese
    and 60 in English. `7,5` and `7.5` are 7.5 in both, because no group of thousands is so short.
    Spaces are ignored, and so is a currency or percent sign, since people copy what a page prints.
    """
    text = "".join(c for c in typed if unicodedata.category(c) not in ("Sc", "Zs") and c != "%")
    group = numbers.get_group_symbol(LOCALES[language])
    decimal = numbers.get_decimal_symbol(LOCALES[language])
    for thousands, point in ((group, decimal), (decimal, group)):
        whole = rf"[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+|[0-9]+"
        if re.fullmatch(rf"-?(({whole})([{point}][0-9]*)?|[{point}][0-9]+)", text):
            return Decimal(text.replace(thousands, "").replace(point, "."))
    raise ValueError("must be a number")
