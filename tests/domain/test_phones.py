import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.contacts import contact_details
from app.domain.phones import country_of, phones_in, phones_of, tails
from app.domain.policy import Policy


@pytest.mark.parametrize("zone", ["Asia/Ho_Chi_Minh", "Asia/Saigon"])
@pytest.mark.parametrize("number", ["0901 234 567", "901234567", "+84901234567", "84901234567"])
def test_a_phone_number_has_one_key(number, zone):
    [phone] = phones_in(number, country_of(Policy(timezone=zone)))
    assert phone.key == "+84901234567"


def test_the_policys_country_wins_over_its_time_zone():
    assert country_of(Policy(timezone="Asia/Bangkok", country="VN")) == "VN"


@pytest.mark.parametrize(
    ("written", "dialled"),
    [
        ("0901234561 (chị Lan)", ["0901234561"]),
        ("0100 580 001 / 0100 580 002", ["0100580001", "0100580002"]),
        ("0901 234 567 0902 222 333", ["0901234567", "0902222333"]),
        ("0901234561-0901234562", ["0901234561", "0901234562"]),
        ("028 3822 1234 ext 12", ["02838221234;ext=12"]),
        ("028 3822 1234 máy lẻ 12", ["02838221234"]),
        ("+84 90 123 4567 sau 18h", ["+84901234567"]),
        ("+84 (0) 90 123 4567", ["+84901234567"]),
        (901234567.0, ["901234567"]),
        ("none given", []),
        ("0", []),
    ],
)
def test_each_number_in_a_field_is_dialled_by_itself(written, dialled):
    found = phones_of({"phone": written}, "VN")
    assert [phone.dial for phone in found] == dialled
    assert {phone.tail for phone in found} <= set(tails({"phone": written}))


def test_a_number_that_cannot_be_placed_is_its_digits():
    assert [phone.key for phone in phones_in("0901 234 567 (Lan)", None)] == ["0901234567"]


def test_only_the_customers_own_numbers_count():
    sent = {"driver_phone": "0903333334", "mobile": "0901111112", "alt": "0902222223"}
    contact = contact_details(sent | {"checked": "2027-01-04", "address": "0904444445 Lê Lợi"})
    assert [phone.written for phone in phones_of(contact, "VN")] == ["0901111112", "0902222223"]
    assert contact["phone"] == "0901111112"


def test_of_hundreds_of_numbers_only_the_first_few_whole_ones_are_read():
    listed = [f"0901 {number:03} 567" for number in range(400)]
    contact = {"phone": " / ".join(listed)}
    found = [phone.written for phone in phones_of(contact, "VN")]
    assert 5 < len(found) < 15
    assert found == listed[: len(found)]
    assert len(tails(contact)) < 50


NUMBERS = st.sampled_from(["09{}{}", "09{} {}", "+849{}.{}", "(028) {}-{}", "+55 11 9{}-{}"])
GLUE = st.sampled_from([" / ", "/", ", ", " ", " hoặc ", " (Lan) ", "; ", "-", "\n", " ext 12, "])
GROUP = st.integers(0, 9999).map("{:04}".format)


@given(st.lists(st.tuples(NUMBERS, GROUP, GROUP, GLUE)), st.sampled_from(["VN", "BR", "US", None]))
def test_the_index_holds_every_number_that_any_country_would_read(parts, country):
    contact = {"phone": "".join(form.format(a, b) + glue for form, a, b, glue in parts)}
    assert {phone.tail for phone in phones_of(contact, country)} <= set(tails(contact))
