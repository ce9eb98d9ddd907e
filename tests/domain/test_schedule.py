import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain import pacing, schedule
from app.domain.durations import duration_text, parse_duration
from app.domain.hours import WEEKDAYS
from app.domain.policy import Policy
from app.domain.times import DAY, HOUR, MINUTE, parse_deadline
from app.errors import BadInput

ZONE = "Asia/Ho_Chi_Minh"
OFFICE = dict.fromkeys(WEEKDAYS, "08:00-20:00") | {"sun": "closed"}


def at(text):
    """In January 2027, whose 4th is a Monday. A day alone is a promise for that day."""
    return parse_deadline(f"2027-01-{text}", ZONE)


def policy(notice_hours, hours=None, **changes):
    return Policy().changed(
        {"notice_minutes": notice_hours * 60, "calling_hours": hours, **changes}
    )


@pytest.mark.parametrize(
    ("promise", "notice_hours", "hours", "decided"),
    [
        ("12 15:00", 24, None, "11 15:00"),
        ("04 09:30", 1, None, "04 09:00"),
        ("12 15:00", 24, OFFICE, "11 15:00"),
        ("13", 24, OFFICE, "12 08:00"),
        ("11", 24, OFFICE, "09 08:00"),
        # 01:45 is half way from 19:30 to 08:00, so it goes half way from 17:30 to 19:30.
        ("13 01:45", 24, OFFICE, "11 18:30"),
        ("12 19:45", 24, dict.fromkeys(WEEKDAYS, "00:00-24:00"), "11 19:45"),
        ("12 23:50", 24, dict.fromkeys(WEEKDAYS, "00:00-24:00"), "11 23:50"),
        ("13 01:00", 24, dict.fromkeys(WEEKDAYS, "18:00-02:00"), "12 01:00"),
    ],
)
def test_the_decision_time(promise, notice_hours, hours, decided):
    found = schedule.decision_time(at("04 09:00"), at(promise), policy(notice_hours, hours))
    assert found == at(decided)


@given(st.integers(0, 14 * 24 * 60), st.integers(1, 20 * 24 * 60), st.integers(1, 72))
def test_a_decision_is_never_late_and_is_made_while_agents_are_at_work(placed, window, notice):
    ordered_at, rules = at("04 00:00") + placed * MINUTE, policy(notice, OFFICE)
    promise = ordered_at + window * MINUTE
    decided = schedule.decision_time(ordered_at, promise, rules)
    assert ordered_at <= schedule.due_at(ordered_at, promise, rules) <= decided
    assert decided == ordered_at or (
        decided <= promise - notice * HOUR and rules.hours.is_open(decided + 29 * MINUTE)
    )


def test_an_alert_is_at_short_notice_only_if_nobody_can_call_in_time():
    def is_short(raised):
        return schedule.is_short_notice(at("04 09:00"), at("13"), policy(24, OFFICE), at(raised))

    assert [is_short(each) for each in ("12 08:00", "12 19:00", "12 21:00")] == [False, False, True]


@given(st.integers(0, 14 * 24 * 60))
def test_an_alert_counts_on_the_first_day_on_which_it_can_be_called(minutes):
    raised, rules = at("04 00:00") + minutes * MINUTE, policy(1, OFFICE)
    day, time_of_day = pacing.place(rules, raised)
    period = pacing.counted_on(rules, day)
    assert period.start <= raised < period.end == parse_deadline(f"{day}T20:00", ZONE)
    assert day.weekday() != 6
    assert 0 <= time_of_day < DAY


@pytest.mark.parametrize(
    ("changes", "where"),
    [
        ({"notice_minutes": 0}, ["notice_minutes"]),
        ({"calling_hours": OFFICE | {"tue": "8 to 5"}}, ["calling_hours", "tue"]),
        ({"calling_hours": {"mon": "08:00-20:00"}}, ["calling_hours", "tue"]),
        ({"calling_hours": dict.fromkeys(WEEKDAYS, "closed")}, ["calling_hours"]),
        ({"daily_capacity": dict.fromkeys(WEEKDAYS, 5) | {"sat": -1}}, ["daily_capacity", "sat"]),
        ({"daily_capacity": 1.5}, ["daily_capacity"]),
    ],
)
def test_a_wrong_setting_is_named(changes, where):
    with pytest.raises(BadInput) as refused:
        Policy().changed(changes)
    assert refused.value.extras["errors"][0]["loc"] == where


def test_durations_are_read_and_written_as_people_do():
    written = ["90m", "12H", "3 days", "1.5h"]
    assert list(map(parse_duration, written)) == [90 * MINUTE, 12 * HOUR, 3 * DAY, 90 * MINUTE]
    assert list(map(duration_text, [90 * MINUTE, HOUR, 2.51 * DAY])) == ["90m", "1h", "2.5d"]
    for wrong in ("60", "0m", "-1h", "1w"):
        with pytest.raises(ValueError, match="such as 90m"):
            parse_duration(wrong)
