"""Everything that a person reads is in both languages."""

import re
from io import BytesIO

from babel.messages.pofile import read_po

from app.console.formats import Formats
from app.console.language import CATALOGUES, choose
from app.domain import times
from app.domain.health import Finding
from app.domain.reasons import Reason
from tests.console.sentences import sentences

ZONE = "Asia/Ho_Chi_Minh"
VIETNAMESE = Formats("vi", ZONE, "VND")


def catalogue():
    files = (BytesIO(path.read_bytes()) for path in (CATALOGUES / "vi").glob("*.po"))
    return {e.id: e.string for file in files for e in read_po(file) if e.id and not e.fuzzy}


def test_the_catalogue_has_every_sentence_and_no_other():
    assert {english for english, words in catalogue().items() if words} == set(sentences())


def test_a_translation_has_the_places_and_markup_of_its_original():
    def places(sentence):
        return sorted(re.findall(r"\{\w+\}|%\(\w+\)s|%+|<[^>]*>", sentence))

    assert [english for english, vi in catalogue().items() if places(english) != places(vi)] == []


def test_the_first_known_wish_decides_the_language():
    assert choose(None, "", "fr-FR,vi-VN;q=0.9,en;q=0.8") == "vi"
    assert choose("en", "vi") == "en"
    assert choose("xx") == "en"


def test_figures_in_a_reason_are_local_but_a_category_is_left_alone():
    number = Reason(code="field_number", values={"field": "km", "value": "12.5", "usual": "6.1"})
    category = Reason(code="field_value", values={"field": "bay", "value": "1.5"})
    assert VIETNAMESE.reason(number).endswith("km ở mức 12,5, so với mức thường gặp là 6,1")
    assert "bay là 1.5" in VIETNAMESE.reason(category)


def test_a_finding_gives_local_times_and_amounts():
    stopped = Finding(code="orders_stopped", values={"since": "2020-03-01T17:30:00Z"})
    assert re.search(r"2 thg 3, 2020, 0?0:30", VIETNAMESE.finding(stopped))
    costly = Finding(code="not_saving", values={"amount": "1,250,000 VND"})
    assert "1.250.000 VND" in VIETNAMESE.finding(costly)


def test_money_follows_the_language_and_a_date_promise_shows_no_time():
    assert VIETNAMESE.money(8000) == "8.000\xa0₫"
    assert Formats("en", ZONE, "VND").moment(times.parse_deadline("2020-03-01", ZONE)) == (
        "1 Mar 2020"
    )
