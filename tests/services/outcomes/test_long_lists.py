"""The JSON of both feeds is read row by row."""

import json
import tracemalloc

import pytest

from app.errors import BadInput
from app.services.outcomes import recording
from app.services.watching import events
from tests.support.installations import Business

GOOD = {"order_id": "A", "delivered_at": "2026-01-01T10:00"}


@pytest.fixture(scope="module")
def _business(tmp_path_factory):
    return Business(tmp_path_factory.mktemp("lists"))


@pytest.fixture
def business(_business):
    _business.sql("DELETE FROM orders")
    return _business


def write(business, body):
    (path := business.folder / "body").write_text(body, encoding="utf-8")
    return path


def listing(*outcomes):
    return json.dumps({"outcomes": outcomes, "complete_through": None})


@pytest.mark.parametrize(
    ("body", "place"),
    [
        (listing(GOOD, 7), ["outcomes", 1]),
        (listing(GOOD, [GOOD]), ["outcomes", 1]),
        (listing(GOOD, GOOD | {"order_id": GOOD}), ["outcomes", 1, "order_id"]),
        (listing(GOOD, GOOD | {"outcomes": []}), ["outcomes", 1, "outcomes"]),
        (listing(GOOD, GOOD | {"order_id": "\ud800"}), ["outcomes", 1, "order_id"]),
        (listing(GOOD, GOOD | {"order_id": float("nan")}), ["outcomes", 1, "order_id"]),
        (listing(*[GOOD] * 10_001, *[{}] * 2000, GOOD), ["outcomes", 10_001, "order_id"]),
        (listing(GOOD, GOOD, GOOD | {"delivered_at": None}), ["outcomes", 2]),
        (json.dumps(GOOD), ["outcomes"]),
        (json.dumps([GOOD]), []),
        (json.dumps({"outcomes": GOOD, "complete_through": None}), ["outcomes"]),
        (json.dumps({"outcomes": [], "complete_through": GOOD}), ["complete_through"]),
        (listing(GOOD)[:-1] + ', "outcomes": []}', ["outcomes"]),
        (listing(GOOD)[:-1], ["body"]),
        ("[" * 100_000, ["body"]),
    ],
    ids=range(15),
)
def test_a_fault_is_named_by_its_place_and_nothing_is_stored(business, body, place):
    with pytest.raises(BadInput) as refusal:
        recording.record_json(business.installation, write(business, body))
    assert refusal.value.extras["errors"][0]["loc"] == place
    assert business.sql("SELECT count(*) FROM orders") == [(0,)]


def test_a_byte_order_mark_and_repeats_do_no_harm(business):
    body = write(business, "\ufeff" + listing(GOOD, GOOD, GOOD | {"order_id": 1001}))
    recorded = recording.record_json(business.installation, body)
    assert (recorded.unmatched, recorded.unchanged) == (2, 1)


@pytest.mark.parametrize(
    ("record", "name", "row"),
    [
        (recording.record_json, "outcomes", GOOD),
        (events.record_json, "events", {"order_id": "A", "event": "x", "at": "2026-01-01T10:00"}),
    ],
)
def test_a_long_list_is_never_in_memory_as_python_objects(business, record, name, row):
    installation = business.installation
    body = write(business, json.dumps({name: [row] * 30_000, "complete_through": None}))
    tracemalloc.start()
    try:
        assert record(installation, body).unchanged == 29_999
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * body.stat().st_size
