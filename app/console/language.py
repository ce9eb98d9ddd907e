"""The console's languages, and their catalogues."""

from collections.abc import Mapping
from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, TypeAlias

Language: TypeAlias = Literal["en", "vi"]

NAMES: dict[Language, str] = {"en": "English", "vi": "Tiếng Việt"}
LOCALES: dict[Language, str] = {"en": "en_GB", "vi": "vi_VN"}
CATALOGUES = Path(__file__).with_name("locales")


def N_(sentence: str) -> str:
    """Marks a sentence for the catalogues. It is translated when it is shown."""
    return sentence


def choose(*wishes: str | None) -> Language:
    """The first known language in these, each a tag or an Accept-Language header."""
    tags = (tag.strip()[:2].lower() for wish in wishes if wish for tag in wish.split(","))
    return next((known for tag in tags for known in NAMES if known == tag), "en")


@cache
def translations(language: Language) -> NullTranslations:
    """Compiled in memory, so that the .po files are the only copy."""
    if language == "en":
        return NullTranslations()
    from babel.messages.catalog import Catalog
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    catalogue = Catalog(language, charset="utf-8")
    for path in sorted((CATALOGUES / language).glob("*.po")):
        for message in read_po(BytesIO(path.read_bytes())):
            if message.id:
                catalogue[message.id] = message
    write_mo(compiled := BytesIO(), catalogue)
    return GNUTranslations(BytesIO(compiled.getvalue()))


def translated(table: Mapping[str, Any], language: Language) -> dict[str, Any]:
    """A table may hold other tables."""
    gettext = translations(language).gettext
    return {
        code: gettext(words) if isinstance(words, str) else translated(words, language)
        for code, words in table.items()
    }
