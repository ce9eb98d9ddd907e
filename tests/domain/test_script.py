from dataclasses import replace

import pytest

from app.domain.outcomes import Outcome
from app.domain.outlook import Outlook
from app.domain.script import Situation, in_english, lines
from app.domain.times import parse_deadline

ZONE = "Asia/Ho_Chi_Minh"


def at(text):
    return parse_deadline(f"2027-03-{text}", ZONE)


def outlook(expected, latest):
    times = {"expected_at": at(expected), "expected_by": latest and at(latest)}
    return Outlook(late_probability=0.8, as_of=at("05T10:00"), **times)


AT_RISK = Situation(
    order_id="A-1",
    promise=at("05T11:00"),
    is_postponed=False,
    is_at_risk=True,
    outcome=Outcome(),
    last_event=("picked up", at("05T09:40")),
    outlook=outlook("05T11:12", "05T11:41"),
)


def said(**changes):
    return in_english(lines(replace(AT_RISK, **changes), ZONE, at("05T10:00")), ZONE)


def test_the_customer_hears_the_promise_the_last_event_and_the_new_time():
    assert said() == (
        "We are sorry: we promised your order A-1 by 5 March at 11:00, and it may be late. "
        "The latest news is “picked up”, from 5 March at 09:40. "
        "We now expect it around 5 March at 11:15, and very likely by 5 March at 11:45."
    )


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        ({"outlook": outlook("05T09:00", "05T12:00")}, "We do not have a new time yet."),
        ({"outlook": outlook("05T11:15", None)}, "around 5 March at 11:15."),
        ({"promise": at("06"), "outlook": outlook("07T03:00", "07T20:00")}, "around 7 March."),
        ({"promise": at("05T09:00"), "last_event": None, "outlook": None}, "a new time yet."),
        ({"is_postponed": True, "last_event": None}, "move your order A-1 to 5 March at 11:00."),
        ({"outcome": Outcome(delivered_at=at("05T09:50"))}, "delivered: 5 March at 09:50."),
    ],
)
def test_nothing_is_said_that_is_past_or_more_exact_than_it_can_be(changes, ending):
    assert said(**changes).endswith(ending)
