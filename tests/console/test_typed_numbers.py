from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.console.formats import Formats
from app.console.typed_numbers import as_typed, read_number

languages = st.sampled_from(["en", "vi"])


@pytest.mark.parametrize(
    ("typed", "in_vietnamese", "in_english"),
    [
        ("60.000", "60000", "60"),
        ("1,250", "1.25", "1250"),
        ("7,5", "7.5", "7.5"),
        ("7.5", "7.5", "7.5"),
        ("0.125", "0.125", "0.125"),
        ("1.250.000,5", "1250000.5", "1250000.5"),
        (" 60 000 ₫", "60000", "60000"),
    ],
)
def test_the_language_decides_only_what_could_mean_two_things(typed, in_vietnamese, in_english):
    assert read_number(typed, "vi") == Decimal(in_vietnamese)
    assert read_number(typed, "en") == Decimal(in_english)


@pytest.mark.parametrize("typed", ["", "60k", "1.2.3", "12,34,5", "NaN", "1e9", "-", ","])
def test_other_text_is_refused(typed):
    with pytest.raises(ValueError, match="must be a number"):
        read_number(typed, "vi")


@given(st.floats(1e-9, 1e15) | st.integers(0, 10**15), languages)
def test_a_number_in_a_field_is_read_back_unchanged(number, language):
    assert float(read_number(as_typed(number, language), language)) == number


@given(st.integers(0, 10**12), languages)
def test_a_price_can_be_typed_as_the_page_prints_it(price, language):
    assert read_number(Formats(language, "UTC", "VND").money(price), language) == price
