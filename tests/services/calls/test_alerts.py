from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.installations import eventually
from tests.support.orders import at, past, risky, safe

CONTACT = {"name": "Khách thử", "phone": "0901 234 567"}


def alert(api, **changes):
    order = risky(**changes)
    assert api.post("/predict", json=order).json()["alert"]
    return order["order_id"]


def act(api, order_id, action, agent="a", **body):
    return api.post(f"/alerts/{order_id}/{action}", json={"agent": agent, **body})


def state(api, order_id):
    found = api.get(f"/alerts/{order_id}").json()
    return found["status"], found["closed_reason"]


def listed(api, **filters):
    return [item["order_id"] for item in api.get("/alerts", params=filters).json()["items"]]


def many(api, count):
    orders = [risky(distance_km=8 + n % 7, promised_at=at(60)) for n in range(count)]
    api.post("/predict/batch", json={"orders": orders})
    return [order["order_id"] for order in orders]


def test_an_alert_has_what_an_agent_needs(api):
    found = api.get(f"/alerts/{alert(api, contact=CONTACT)}").json()
    p = found["late_probability"]
    assert found["expected_saving"] == pytest.approx(p * 50_000 - (1 - p) * 8000)
    assert (found["contact"], found["order"]["distance_km"]) == (CONTACT, 18)
    assert any(char.isdigit() for char in found["reasons"][0]["text"])
    order = safe()
    api.post("/predict", json=order)
    assert api.get(f"/alerts/{order['order_id']}").status_code == 404


def test_a_phone_number_is_found_in_any_spelling(api):
    order_id, _ = alert(api, contact=CONTACT), alert(api, contact={"phone": "0911111111"})
    for spelling in ("+84901234567", "0901.234.567", " 84901234567"):
        assert listed(api, phone=spelling) == [order_id]


def test_filters_combine(api):
    old, claimed, untouched = past(risky(), 50), alert(api), alert(api)
    api.post("/predict", json=old)
    changed = act(api, claimed, "claim").json()["updated_at"]
    assert listed(api, status="open") == [untouched]
    assert listed(api, status="closed") == listed(api, to=at(-60)) == [old["order_id"]]
    assert listed(api, **{"from": at(-60)}, sort="-created_at") == [untouched, claimed]
    assert listed(api, updated_since=changed) == listed(api, order_id=claimed) == [claimed]
    for bad in ({"cursor": "x"}, {"from": "soon"}, {"limit": 0}, {"state": "open"}):
        assert api.get("/alerts", params=bad).json()["errors"][0]["loc"] == list(bad)


@pytest.mark.parametrize(
    "sort", ["created_at", "-created_at", "updated_at", "promised_at", "expected_saving"]
)
def test_pages_neither_skip_nor_repeat_while_alerts_arrive(api, sort):
    there_before, seen, cursor = many(api, 23), [], {}
    while True:
        page = api.get("/alerts", params={"sort": sort, "limit": 5} | cursor).json()
        seen += [item["order_id"] for item in page["items"]]
        if not page["next_cursor"]:
            break
        cursor = {"cursor": page["next_cursor"]}
        many(api, 2)
    assert len(seen) == len(set(seen))
    assert set(there_before) <= set(seen)


def test_the_best_alert_comes_first_and_then_there_is_none(api):
    lesser, best = alert(api, distance_km=6, rain_mm=0, promised_at=at(75)), alert(api)
    assert [api.post("/alerts/claim").json()["order_id"] for _ in range(2)] == [best, lesser]
    assert api.post("/alerts/claim").status_code == 204
    assert api.get(f"/alerts/{best}").json()["agent"] == "admin"


def test_no_two_agents_hold_one_alert(server, api):
    order_ids = many(api, 60)

    def work(agent):
        client, mine = server.client(server.business.admin_key), []
        while (answer := client.post("/alerts/claim", json={"agent": agent})).status_code == 200:
            mine.append(answer.json()["order_id"])
        return mine

    with ThreadPoolExecutor(6) as pool:
        claimed = [order_id for mine in pool.map(work, "abcdef") for order_id in mine]
    assert sorted(claimed) == sorted(order_ids)


def test_only_the_holder_may_act_and_claiming_again_renews(api):
    order_id = alert(api)
    first = act(api, order_id, "claim").json()["lease_expires_at"]
    assert act(api, order_id, "claim").json()["lease_expires_at"] > first
    for action, body in (("claim", {}), ("release", {}), ("resolve", {"result": "reached"})):
        assert act(api, order_id, action, agent="b", **body).status_code == 409
    assert act(api, order_id, "release").json()["status"] == "open"
    assert (
        act(api, order_id, "resolve", agent="b", result="dismissed").json()["status"] == "resolved"
    )


def test_a_lapsed_lease_returns_the_alert_and_its_old_holder_cannot_resolve(api):
    order_id = alert(api)
    api.patch("/policy", json={"lease_minutes": 0.001})
    act(api, order_id, "claim")
    api.patch("/policy", json={"lease_minutes": 10})
    eventually(lambda: api.post("/alerts/claim", json={"agent": "b"}).status_code == 200)
    assert act(api, order_id, "resolve", result="reached").status_code == 409
    done = act(api, order_id, "resolve", agent="b", result="reached", note="will wait").json()
    assert [(e["action"], e["agent"], e["note"]) for e in done["history"]] == [
        ("created", None, None),
        ("claimed", "a", None),
        ("lease_expired", "a", None),
        ("claimed", "b", None),
        ("reached", "b", "will wait"),
    ]
    assert act(api, order_id, "resolve", agent="b", result="reached").json() == done
    assert act(api, order_id, "resolve", result="reached").status_code == 409


def test_no_answer_comes_back_when_due_a_bounded_number_of_times(api):
    order_id = alert(api)
    for _ in range(2):
        assert act(api, order_id, "resolve", result="no_answer", attempt=1).json()["attempts"] == 1
    assert api.post("/alerts/claim").status_code == 204
    act(api, order_id, "resolve", result="no_answer", retry_at=at(0.005))
    eventually(lambda: api.post("/alerts/claim", json={"agent": "a"}).status_code == 200)
    act(api, order_id, "resolve", result="no_answer")
    assert state(api, order_id) == ("closed", "attempts_exhausted")


@pytest.mark.parametrize("ending", ["delivered", "cancelled"])
def test_an_outcome_closes_the_alert_but_a_call_under_way_is_still_recorded(api, ending):
    order_id = alert(api)
    act(api, order_id, "claim")
    outcomes = [{"order_id": order_id, f"{ending}_at": at(0)}]
    api.post("/outcomes", json={"outcomes": outcomes, "complete_through": None})
    assert act(api, order_id, "resolve", agent="b", result="reached").status_code == 409
    assert act(api, order_id, "resolve", result="reached").json()["attempts"] == 1
    assert state(api, order_id) == ("closed", ending)


def test_a_passed_promise_closes_the_alert_and_a_moved_one_reopens_it(api):
    order_id = alert(api, promised_at=at(0.03))
    eventually(lambda: state(api, order_id) == ("closed", "expired"))
    assert act(api, order_id, "claim").status_code == 409
    moved = api.patch(f"/orders/{order_id}", json={"promised_at": at(90)}).json()
    assert moved["first_promised_at"] < moved["promised_at"]
    assert api.post("/alerts/claim").json()["promised_at"] == moved["promised_at"]


def test_the_order_system_corrects_a_number_without_seeing_contact_details(server, api):
    order_id = alert(api, contact=CONTACT)
    checkout = server.client(server.business.key("checkout"))
    answer = checkout.patch(f"/orders/{order_id}", json={"contact": {"phone": "0987654321"}})
    assert answer.json()["contact"] is None
    assert (listed(api, phone=CONTACT["phone"]), listed(api, phone="+84987654321")) == (
        [],
        [order_id],
    )
    assert api.get(f"/alerts/{order_id}").json()["contact"]["name"] == CONTACT["name"]


def test_contact_details_and_notes_are_erased_on_request_and_never_logged(server, api):
    order_id = alert(api, contact={"phone": "0977000111"})
    act(api, order_id, "resolve", result="reached", note="blue gate")
    listed(api, phone="0977000111")
    assert api.delete(f"/orders/{order_id}/contact").status_code == 204
    on_disk = b"".join(file.read_bytes() for file in server.business.folder.glob("latecall.db*"))
    everywhere = [api.get(f"/alerts/{order_id}").text, api.get("/metrics").text, server.log()]
    for text in (*everywhere, on_disk.decode("latin-1")):
        assert "977000111" not in text
        assert "blue gate" not in text


def test_contact_details_are_erased_after_the_retention_period(api):
    old, recent = past(risky(contact=CONTACT), 50), past(risky(contact=CONTACT), 20)
    api.post("/predict/batch", json={"orders": [old, recent]})
    api.patch("/policy", json={"contact_retention_days": 1})
    eventually(lambda: api.get(f"/orders/{old['order_id']}").json()["contact"] is None)
    assert listed(api, phone=CONTACT["phone"]) == [recent["order_id"]]


def test_two_agents_who_number_their_calls_alike_are_both_recorded(api):
    order_id = alert(api)
    for agent in "aab":
        answer = act(api, order_id, "resolve", agent=agent, result="no_answer", attempt=1)
    assert answer.json()["attempts"] == 2


@pytest.mark.parametrize(
    "sent",
    [
        {"contact": {"phone_number": "0902222222"}},
        {"contact": {"phone": None}, "phone": "0902222222"},
        {"contact": {"phone": "0902222222"}, "phone": "0903333333"},
    ],
)
def test_a_phone_number_is_found_however_it_was_sent(api, sent):
    order_id = alert(api, **sent)
    assert listed(api, phone="+84902222222") == [order_id]
    assert (
        sent.get("phone", "0902222222") in api.get(f"/alerts/{order_id}").json()["contact"].values()
    )


def test_personal_text_beside_the_contact_is_moved_into_it(api):
    personal = {"customer": "Khách thử", "ship_to": "1 Đường Thử", "memo": "gọi 0901 234 567 trước"}
    order_id = alert(api, **personal, slot="03.04.2026 14:00", coupon="TET 2027")
    assert api.get(f"/alerts/{order_id}").json()["contact"] == personal
    order = api.get(f"/orders/{order_id}").json()["order"]
    assert order.keys() & {*personal, "slot", "coupon"} == {"slot", "coupon"}


def test_reasons_spell_a_category_as_the_order_did(api):
    order_id = alert(api, service="STANDARD", distance_km=5, rain_mm=0, promised_at=at(60))
    assert "service is STANDARD" in str(api.get(f"/alerts/{order_id}").json()["reasons"])
