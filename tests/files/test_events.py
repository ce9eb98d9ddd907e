import pytest

from app.domain.events import EVENTS_SCHEMA
from app.domain.times import parse_deadline, parse_time
from app.errors import BadInput
from app.files.events import read_events

ZONE = "Asia/Ho_Chi_Minh"
PICKED_UP = ("A1", "picked_up", parse_time("2025-03-04T12:00", ZONE))
EVENTS = "order_id,Event,At\nA1,Picked Up,2025-03-04 12:00\n"


def test_an_event_counts_once_however_its_name_and_time_are_spelt(read):
    events = read_events(read(EVENTS + "A1,picked-up,2025-03-04T05:00Z\n"))
    assert (events.schema, events.rows()) == (EVENTS_SCHEMA, [PICKED_UP])


def test_an_event_with_only_a_date_is_known_at_the_end_of_that_day(read):
    events = read_events(read(EVENTS.replace(" 12:00", "")))
    assert events["at"].to_list() == [parse_deadline("2025-03-04", ZONE)]


def test_a_missing_column_is_named(read):
    with pytest.raises(BadInput, match=r"no column at\..*order_id, event and at"):
        read_events(read(EVENTS.replace("At", "When")))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",at_hub,2025-03-04 12:00", "order_id: a blank cell"),
        ("A2,,2025-03-04 12:00", "event: a blank cell does not name an event"),
        (f"A2,{'x' * 101},2025-03-04 12:00", "event: 'x+' does not name an event"),
        ("A2,at_hub,", "at: a blank cell is not a date"),
        ("A2,at_hub,2190-01-01 12:00", "at: .* ahead of the clock"),
    ],
)
def test_a_bad_event_is_named_or_skipped(read, row, cause):
    with pytest.raises(BadInput, match=f"Row 3, {cause}"):
        read_events(read(EVENTS + row))
    assert read_events(read(EVENTS + row, skip_bad_rows=True)).rows() == [PICKED_UP]
