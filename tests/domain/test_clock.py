from hypothesis import given
from hypothesis import strategies as st

from app.domain.clock import JUMP, ClockRecord
from app.domain.times import DAY, HOUR, MINUTE

START = 20_000 * DAY


def after(readings):
    record = ClockRecord.first(START)
    for now in readings:
        record = record.after_reading(now)
    return record


def minutes_from(start, count):
    return [start + n * MINUTE for n in range(count + 1)]


def test_a_steady_clock_is_settled_at_once():
    assert after(minutes_from(START, 90)).settled(START + 91 * MINUTE) == START + 91 * MINUTE


def test_after_an_outage_the_new_time_settles_once_it_has_lasted_an_hour():
    back = START + 3 * DAY
    assert after(minutes_from(back, 59)).settled(back + 59 * MINUTE) == START
    assert after(minutes_from(back, 60)).settled(back + HOUR) == back + HOUR


def test_a_second_jump_starts_the_hour_again():
    readings = [*minutes_from(START + 3 * DAY, 59), *minutes_from(START + 40 * DAY, 59)]
    assert after(readings).settled(readings[-1]) == START


@given(st.integers(JUMP + 2 * MINUTE, 400 * DAY), st.sampled_from([1, -1]))
def test_a_wrong_replica_is_never_trusted_beside_a_right_one(error, sign):
    readings = [now + wrong for now in minutes_from(START, 200) for wrong in (0, sign * error)]
    record, true_time = after(readings), START + 200 * MINUTE
    assert record.settled(true_time) == true_time >= record.settled(readings[-1])
    assert record.horizon(readings[-1]) > true_time


def test_a_slow_clock_never_makes_earlier_work_look_early():
    for minutes in (0, 59, 60, 120):
        readings = minutes_from(START - 40 * DAY, minutes)
        record = after(readings)
        assert record.reached <= record.horizon(readings[-1])
