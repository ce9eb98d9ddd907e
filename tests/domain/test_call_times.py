import pytest

from app.domain.call_times import next_round, read_call_back
from app.domain.hours import WEEKDAYS
from app.domain.policy import Policy
from app.domain.times import DAY, parse_time

ZONE = "Asia/Ho_Chi_Minh"


def at(text):
    return parse_time(f"2027-03-{text}", ZONE)


@pytest.mark.parametrize(
    ("now", "typed", "meant"),
    [
        ("05T10:00", "14:30", "05T14:30"),
        ("05T15:00", "9:05", "06T09:05"),
        ("05T14:30:20", "14:30", "05T14:30"),
        ("06T00:00:10", "23:59:30", "05T23:59:30"),
        ("05T10:00", "2027-03-09T08:00", "09T08:00"),
    ],
)
def test_a_time_of_day_is_the_next_such_time(now, typed, meant):
    assert read_call_back(typed, ZONE, at(now)) == at(meant)


def test_a_round_waits_for_the_call_centre_and_needs_time_before_the_promise():
    hours = dict.fromkeys(WEEKDAYS, "08:00-17:00") | {"sat": "closed", "sun": "closed"}
    policy, friday = Policy(calling_hours=hours), at("05T10:00")
    assert next_round(3, friday + 9 * DAY, policy, friday) == at("08T08:00")
    assert next_round(3, friday + 2 * DAY, policy, friday) is None
