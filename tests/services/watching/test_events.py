import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.events import EVENTS_SCHEMA, within_limits
from tests.support.orders import at, safe


def post(api, *events, **body):
    sent = [dict(zip(("order_id", "event", "at"), event, strict=True)) for event in events]
    return api.post("/events", json={"events": sent, **body})


def test_events_may_repeat_and_come_in_any_order_and_before_their_order(api):
    packed, picked_up = at(-20), at(-10)
    first = post(api, (1001, "Picked Up", picked_up), ("1001", "picked-up", picked_up)).json()
    api.post("/predict", json=safe(order_id="1001", ordered_at=at(-30)))
    second = post(api, ("1001", "packed", packed), ("1001", "picked_up", picked_up)).json()
    assert [(each["new"], each["unchanged"]) for each in (first, second)] == [(1, 1), (1, 1)]
    assert api.get("/orders/1001").json()["events"] == [
        {"event": "packed", "at": packed},
        {"event": "picked_up", "at": picked_up},
    ]


def test_with_no_notice_the_outlook_is_there_and_checkouts_probability_stays(api):
    order = safe(ordered_at=at(-100), promised_at=at(5))
    answer = api.post("/predict", json=order).json()
    api.post("/outcomes", json={"outcomes": [], "complete_through": (now := at(0))})
    stored = api.get(f"/orders/{order['order_id']}").json()
    assert stored["decision"] == answer
    assert stored["final_decision"]["late_probability"] == answer["late_probability"] < 0.1
    assert stored["outlook"]["late_probability"] > 0.5
    assert stored["outlook"]["expected_at"] >= stored["outlook"]["as_of"] == now


def test_their_watermark_never_goes_back(api):
    assert post(api, complete_through=(now := at(0))).json()["complete_through"] == now
    assert post(api, complete_through=at(-60)).json()["complete_through"] == now
    assert post(api).json()["complete_through"] == now


def test_a_file_of_events_is_read_as_people_save_it(api):
    api.post("/predict", json=safe(order_id="A"))
    text = "Tracking\n\nOrder ID;Event;At\nA;At hub;31/12/2026 14:05\n"
    answer = api.post("/events", files={"file": ("events.csv", text.encode("utf-8-sig"))})
    assert answer.json()["new"] == 1
    assert api.get("/orders/A").json()["events"] == [
        {"event": "at_hub", "at": "2026-12-31T07:05:00Z"}
    ]


@pytest.mark.parametrize(
    ("event", "field"),
    [
        (("A", " ", "2026-01-01T10:00"), "event"),
        (("A", "x" * 101, "2026-01-01T10:00"), "event"),
        (("A", "a\0b", "2026-01-01T10:00"), "event"),
        (("A", "packed", "yesterday"), "at"),
        (("A", "packed", "2199-01-01T10:00"), "at"),
        (("", "packed", "2026-01-01T10:00"), "order_id"),
    ],
)
def test_a_bad_event_is_named_and_none_is_stored(sqlite_server, event, field):
    answer = post(sqlite_server.ops, ("A", "packed", at(-1)), event)
    assert answer.json()["errors"][0]["loc"] == ["events", 1, field]
    assert sqlite_server.business.sql("SELECT count(*) FROM tracking_events") == [(0,)]


def test_an_order_keeps_a_bounded_number_and_a_repeating_event_crowds_out_no_other(server):
    pings = [("A", "ping", at(-minutes)) for minutes in range(10, 300)]
    assert post(server.ops, *pings[:100]).json()["dropped"] == 90
    post(server.ops, *pings[100:], ("A", "picked_up", at(-1)))
    counts = "SELECT event, count(*) FROM tracking_events GROUP BY event ORDER BY event"
    assert server.business.sql(counts) == [("picked_up", 1), ("ping", 10)]
    post(server.ops, *(("A", f"name {n}", at(-400)) for n in range(500)))
    assert server.business.sql("SELECT count(*) FROM tracking_events") == [(100,)]


@given(st.lists(st.tuples(st.just("A"), st.sampled_from("xy"), st.integers(0, 40))), st.data())
def test_what_is_kept_does_not_depend_on_the_order_of_arrival(rows, data):
    def frame(rows):
        return pl.DataFrame(rows, EVENTS_SCHEMA, orient="row")

    shuffled, cut = data.draw(st.permutations(rows)), data.draw(st.integers(0, len(rows)))
    in_two = pl.concat([within_limits(frame(shuffled[:cut])), frame(shuffled[cut:])])
    assert within_limits(in_two).equals(within_limits(frame(rows)))
