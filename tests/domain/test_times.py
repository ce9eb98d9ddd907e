from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain import times
from app.domain.period import Period
from app.domain.text import category

SAIGON, SAO_PAULO = "Asia/Ho_Chi_Minh", "America/Sao_Paulo"


def test_half_past_midnight_belongs_to_the_local_day():
    assert times.local_day(times.parse_time("2027-01-01T17:30Z", SAIGON), SAIGON) == date(
        2027, 1, 2
    )


@pytest.mark.parametrize(
    ("local", "utc"),
    [("2018-02-17T23:30", "2018-02-18T01:30:00Z"), ("2017-10-15T00:20", "2017-10-15T03:00:00Z")],
    ids=["twice: the earlier", "never: the next valid time"],
)
def test_a_local_time_at_a_clock_change(local, utc):
    assert times.to_text(times.parse_time(local, SAO_PAULO)) == utc


@pytest.mark.parametrize("sent", ["2018-07-20T00:00:00", "2018-07-20T03:00Z", "2018-07-20T00:00Z"])
def test_a_model_of_date_promises_reads_midnight_as_the_date(sent):
    as_date = times.parse_deadline("2018-07-20", SAO_PAULO)
    assert times.parse_deadline(sent, SAO_PAULO, midnight_is_date=True) == as_date
    assert times.parse_deadline(sent, SAO_PAULO) < as_date


@given(
    st.dates(date(2000, 1, 1), date(2040, 1, 1)),
    st.sampled_from([SAIGON, SAO_PAULO, "Asia/Kathmandu"]),
)
def test_a_period_of_dates_holds_exactly_their_days(day, zone):
    period = Period.parse(day.isoformat(), day.isoformat(), zone)
    edges = [period.start - 1, period.start, period.end - 1, period.end]
    assert [(times.local_day(edge, zone) - day).days for edge in edges] == [-1, 0, 0, 1]


def test_a_code_is_one_category_however_it_is_typed():
    assert {category(value) for value in (7, 7.0, "7", " 7.0")} == {"7"}
    assert {category(value, digits=5) for value in (1000, "01000", 1000.0)} == {"01000"}
    assert {category(value) for value in (0, "000", "0.0")} == {"0"}
    assert category(True) != category(1)
