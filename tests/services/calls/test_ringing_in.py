"""The customer who rings in, through the API."""

import pytest

from app.services.calls import upkeep
from tests.support.orders import at, past, risky, safe

LAN = {"name": "Lan", "phone": "0901 234 567"}


def place(api, order):
    api.post("/predict", json=order).raise_for_status()
    return order["order_id"]


def search(api, query, **more):
    return api.post("/orders/search", json={"query": query, **more}).raise_for_status().json()


def found(api, query):
    return [each["order_id"] for each in search(api, query)["items"]]


def test_a_number_finds_every_order_that_has_it_newest_first(server, api):
    old = place(api, past(risky(contact=LAN), 30))
    place(api, safe(contact={"phone": "0911234567"}))
    upkeep.index_phones(server.business.database)
    overdue = place(api, past(safe(contact={"phone": "0988888889", "phone2": "901234567"}), 2))
    new = place(api, safe(contact={"phone": "0100 580 001 / 0901234567 (chị Lan)"}))
    items = search(api, "+84901234567")["items"]
    assert [each["order_id"] for each in items] == [new, overdue, old]
    assert [each["overdue"] for each in items] == [False, True, True]
    assert items[0]["alert"] is None
    assert items[2]["alert"]["closed_reason"] == "expired"

    paged, cursor = [], None
    for _ in items:
        page = search(api, "0901234567", limit=1, cursor=cursor)
        paged, cursor = paged + page["items"], page["next_cursor"]
    assert (paged, cursor) == (items, None)
    assert (
        api.post("/orders/search", json={"query": "0901234567", "cursor": "x"}).status_code == 422
    )


def test_a_corrected_or_erased_number_finds_nothing(server, api):
    corrected, erased = (place(api, safe(contact=LAN)) for _ in range(2))
    upkeep.index_phones(server.business.database)
    api.patch(f"/orders/{corrected}", json={"contact": {"phone": "0987654321"}})
    api.delete(f"/orders/{erased}/contact")
    assert (found(api, LAN["phone"]), found(api, "0987654321")) == ([], [corrected])
    api.delete(f"/orders/{corrected}/contact")
    assert server.business.sql("SELECT * FROM phones UNION SELECT 1, 1, '' FROM new_phones") == []


def test_setting_the_country_mends_the_numbers_already_stored(sqlite_server):
    api = sqlite_server.ops
    api.patch("/policy", json={"timezone": "Asia/Bangkok"})
    order_id = place(api, safe(contact=LAN))
    assert found(api, "+84901234567") == []
    api.patch("/policy", json={"country": "VN"})
    assert found(api, "+84901234567") == [order_id]


@pytest.mark.parametrize("stored", ["DH-1001", "#DH-1001", "dh-1001"])
def test_an_id_is_found_as_it_is_heard(sqlite_server, stored):
    place(sqlite_server.ops, safe(order_id=stored))
    for typed in ("#DH-1001", "dh-1001", "# Dh-1001"):
        assert found(sqlite_server.ops, typed) == [stored]


def test_a_phone_field_with_400_numbers_fails_nobody(api):
    numbers = [f"09{number * 199_999 % 10**8:08}" for number in range(1, 401)]
    batch = [risky(contact={"phone": ", ".join(numbers)}), risky(contact=LAN)]
    assert api.post("/predict/batch", json={"orders": batch}).text.count('"alert":true') == 2
    assert found(api, numbers[0]) == [batch[0]["order_id"]]
    assert api.post("/alerts/claim").is_success


def test_a_note_on_any_order_is_for_agents_only_and_is_erased(server, api):
    order_id = place(api, safe(contact=LAN))
    for _ in range(2):
        noted = api.post(f"/orders/{order_id}/notes", json={"note": "blue gate", "agent": "An"})
    assert [(e["agent"], e["note"]) for e in noted.json()["history"]] == [("An", "blue gate")]
    assert api.post(f"/orders/{order_id}/notes", json={}).status_code == 422
    assert "blue gate" not in api.patch(f"/orders/{order_id}", json={}).text
    api.delete(f"/orders/{order_id}/contact")
    assert "blue gate" not in api.get(f"/orders/{order_id}").text


def test_calls_by_hand_count_in_realised_cost_and_in_no_cell(api):
    promise = {"promised_at": at(-60)}
    raised, rang_in = (place(api, past(safe(), 10, **promise)) for _ in range(2))
    answers = [api.post("/alerts", json={"order_id": raised, "note": "n"}) for _ in range(2)]
    assert [answer.status_code for answer in answers] == [201, 200]
    assert api.post("/alerts/claim").json()["order_id"] == raised
    api.post(f"/alerts/{raised}/resolve", json={"result": "reached"})
    for _ in range(2):
        api.post(f"/orders/{rang_in}/notes", json={"reached": True}).raise_for_status()
    assert api.post("/alerts/claim").status_code == 204
    api.post("/outcomes", json={"outcomes": [], "complete_through": at(0)})
    report = api.get("/report").json()
    assert report["confusion"] == {"tp": 0, "fp": 0, "fn": 2, "tn": 0}
    assert (report["realised_cost"], report["late_unwarned"]) == (16_000, 0)
    assert api.post("/alerts", json={"order_id": "unknown"}).status_code == 404


def test_an_alert_gives_related_alerts_and_something_to_say_in_the_chosen_labels(api):
    first, second = (place(api, risky(contact=LAN)) for _ in range(2))
    api.post("/events", json={"events": [{"order_id": first, "event": "at_hub", "at": at(0)}]})
    listed = api.get("/labels").json()
    assert {"name": "at_hub", "label": "at hub", "default": "at hub"} in listed["events"]
    changes = {"fields": {"distance_km": "quãng đường"}, "events": {"at_hub": "đã tới kho"}}
    api.patch("/labels", json=changes).raise_for_status()
    alert = api.get(f"/alerts/{first}").json()
    assert alert["related"] == [second]
    assert "“đã tới kho”" in alert["script"]
    assert "We now expect it around" in alert["script"]
    assert "quãng đường" in str(alert["reasons"])
    assert not {"desk", "unanswered", "wrap_up_until"} & alert.keys()
    api.patch("/labels", json={"events": {"at_hub": None}})
    assert "“at hub”" in api.get(f"/alerts/{first}").json()["script"]
