"""The policy as a form, and back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.console import policy_form
from app.domain.hours import WEEKDAYS
from app.domain.policy import Policy
from app.errors import BadInput

HOURS = st.sampled_from(["closed", "08:00-20:00", "18:00-02:00", "00:00-24:00", "12:30-24:00"])
CALLS = st.integers(0, 5000)
POLICIES = st.builds(
    Policy,
    cost_fp=st.floats(0, 1e9),
    threshold=st.none() | st.integers(0, 10_000).map(lambda n: n / 10_000),
    notice_minutes=st.none() | st.integers(1, 20_000).map(lambda n: n * 7.5),
    calling_hours=st.none()
    | st.fixed_dictionaries(dict.fromkeys(WEEKDAYS, HOURS) | {"wed": st.just("09:00-17:00")}),
    daily_capacity=st.none() | CALLS | st.fixed_dictionaries(dict.fromkeys(WEEKDAYS, CALLS)),
    shadow=st.booleans(),
    country=st.sampled_from([None, "VN", "BR"]),
)
LANGUAGES = st.sampled_from(["en", "vi"])


def entered(language="en", **typed):
    form = policy_form.fields(Policy(), language) | typed
    return policy_form.changes(form, Policy(), language)


@given(POLICIES, LANGUAGES)
def test_a_form_that_nobody_touched_changes_nothing(policy, language):
    assert policy_form.changes(policy_form.fields(policy, language), policy, language) == {}


@given(POLICIES, POLICIES, LANGUAGES, LANGUAGES)
def test_any_policy_can_be_typed_over_any_other_in_either_language(old, new, typed_in, read_in):
    form = policy_form.fields(new, typed_in) | {"typed_in": typed_in}
    assert old.changed(policy_form.changes(form, old, read_in)) == new


def test_vietnamese_numbers_are_read_as_they_are_printed():
    changes = entered("vi", cost_fn="60.000", control_share_percent="7,5", notice="1,5")
    assert changes == {"cost_fn": 60_000, "control_share": 0.075, "notice_minutes": 90}


def test_a_day_without_its_own_limit_takes_the_usual_one_or_zero_if_it_is_closed():
    limits = entered(daily_capacity="100", sat_capacity="40")["daily_capacity"]
    assert limits == dict.fromkeys(WEEKDAYS, 100) | {"sat": 40}
    one_day = entered(mon_opens="08:00", mon_closes="12:00", mon_capacity="40")
    assert one_day["daily_capacity"] == dict.fromkeys(WEEKDAYS, 0) | {"mon": 40}


@pytest.mark.parametrize(
    ("typed", "place"),
    [
        ({"tue_opens": "08:00"}, "calling_hours.tue"),
        ({"mon_capacity": "40"}, "daily_capacity.sun"),
        ({"notice": "0"}, "notice_minutes"),
        ({"notice": "400", "notice_unit": "days"}, "notice_minutes"),
        ({"currency": "dong"}, "currency"),
        ({"currency": ""}, "currency"),
        ({"country": "XX"}, "country"),
    ],
)
def test_a_wrong_field_is_named(typed, place):
    with pytest.raises(BadInput) as refusal:
        Policy().changed(entered(**typed))
    assert place in policy_form.at_fault(refusal.value)


def test_a_stored_currency_that_is_no_code_still_loads_and_blocks_no_other_change():
    released = Policy.model_validate_json('{"currency": "đồng"}')
    assert released.changed({"cost_fp": 1, "currency": "đồng"}).currency == "đồng"
    assert released.changed({"currency": " usd"}).currency == "USD"
