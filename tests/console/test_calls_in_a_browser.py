"""An agent's day, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.console.visitors import PHONE, assert_usable, click, press, raise_alert
from tests.support import orders
from tests.support.installations import eventually

MARKUP = "<img src=x onerror=alert(1)> Đặng"
LAN = {"name": "Chị Lan", "phone": "0901 234 567"}


@pytest.fixture
def server(sqlite_server):
    return sqlite_server


@pytest.fixture
def at_a_desk(server, sign_in):
    def at_a_desk(name="An", **options):
        page = sign_in(server, server.business.key("agent"), **options)
        give_name(page, name)
        return page

    return at_a_desk


def give_name(page, name):
    expect(page.locator("[name=name]")).to_be_focused()
    page.keyboard.type(name)
    press(page, "Enter")


def alert_of(server, order_id):
    return server.ops.get(f"/alerts/{order_id}").json()


def notes_of(server, order_id):
    history = server.ops.get(f"/orders/{order_id}").json()["history"]
    return [(event["action"], event["note"]) for event in history if event["note"]]


def test_an_agent_works_the_queue_by_keyboard_alone_and_undoes_a_mistake(server, at_a_desk):
    page = at_a_desk("Bàn 7")
    expect(page.locator("nav a")).to_have_text(["Calls", "Search"])
    first = raise_alert(server, contact={"name": MARKUP, "phone": "0901 234 567 / 0902222223"})
    expect(page.locator("#queue")).to_contain_text(MARKUP)
    press(page, "Alt+n")
    expect(page.locator(".customer")).to_have_text(MARKUP)
    dialled = [link.get_attribute("href") for link in page.locator(".phone").all()]
    assert dialled == ["tel:0901234567", "tel:0902222223"]
    expect(page.locator("#script")).to_contain_text("We now expect it around")
    expect(page.locator(".reasons li").first).to_be_visible()
    assert_usable(page)

    second = raise_alert(server)
    page.keyboard.press("m")
    page.keyboard.type("Home from 1 to 3")
    press(page, "Alt+1")
    expect(page.locator("#order-id")).to_have_text(second)
    expect(page.locator("#receipt")).to_contain_text(f"Reached: {MARKUP}, {first}")
    expect(page.locator("#unsaved")).to_be_hidden()
    assert notes_of(server, first) == [("reached", "Home from 1 to 3")]

    press(page, "Alt+z")
    expect(page.locator("#order-id")).to_have_text(first)
    click(page, "No answer")
    expect(page.locator("#order-id")).to_have_text(second)
    assert [alert_of(server, first)[name] for name in ("result", "attempts")] == ["no_answer", 1]


def test_stray_keys_record_nothing_and_a_number_is_searched_for(server, at_a_desk):
    page, theirs = at_a_desk(), [raise_alert(server) for _ in range(3)]
    press(page, "Alt+n")
    page.keyboard.type("tre rooif nhes, gooi laij")
    page.keyboard.type("0100111222")
    press(page, "Enter")
    expect(page.locator(".empty")).to_contain_text("Nothing matches “0100111222”")
    assert "0100" not in page.url
    found = [alert_of(server, order_id) for order_id in theirs]
    assert sorted(each["status"] for each in found) == ["claimed", "open", "open"]
    assert [each["result"] for each in found] == [None] * 3


def test_a_note_outlives_a_reload_the_end_of_the_session_and_giving_back(server, at_a_desk):
    page, order_id = at_a_desk(), raise_alert(server)
    press(page, "Alt+n")
    page.fill("[name=note]", "blue gate")
    page.reload()
    expect(page.locator("[name=note]")).to_have_value("blue gate")

    server.business.sql("DELETE FROM sessions")
    page.fill("[name=key]", server.business.key("agent"))
    press(page, "Enter")
    give_name(page, "An")
    expect(page.locator("[name=note]")).to_have_value("blue gate")

    click(page, "Give it back")
    assert notes_of(server, order_id) == [("released", "blue gate")]
    press(page, "Alt+n")
    expect(page.get_by_text("No call is ready just now.")).to_be_visible()
    expect(page.locator("#unsaved")).to_be_hidden()


def test_a_note_for_a_call_that_went_to_a_colleague_can_still_be_saved(server, at_a_desk):
    page, order_id = at_a_desk(), raise_alert(server)
    press(page, "Alt+n")
    page.fill("[name=note]", "blue gate")
    server.ops.post(f"/alerts/{order_id}/release", json={"agent": "An"})
    server.ops.post(f"/alerts/{order_id}/claim", json={"agent": "Bình"})
    expect(page.locator("#call")).to_contain_text("Bình is calling this customer.")
    page.reload()
    page.locator("#unsaved a").click()
    expect(page.locator("[name=note]")).to_have_value("blue gate")
    click(page, "Save the note")
    assert notes_of(server, order_id) == [("note", "blue gate")]
    expect(page.locator("[name=note]")).to_have_value("")


def test_an_open_call_keeps_its_hold_follows_changes_and_outlives_its_order(server, at_a_desk):
    server.ops.patch("/policy", json={"lease_minutes": 0.1})
    page, order_id = at_a_desk(), raise_alert(server, contact=LAN)
    press(page, "Alt+n")
    first_lease = alert_of(server, order_id)["lease_expires_at"]
    eventually(lambda: alert_of(server, order_id)["lease_expires_at"] > first_lease)
    server.ops.patch("/policy", json={"lease_minutes": 10})
    eventually(lambda: alert_of(server, order_id)["lease_expires_at"] > orders.at(5))

    page.fill("[name=note]", "half written")
    changes = {"contact": {"phone": "0987654321"}, "promised_at": "2100-01-02"}
    server.ops.patch(f"/orders/{order_id}", json=changes)
    expect(page.locator(".phone")).to_have_attribute("href", "tel:0987654321")
    expect(page.locator("#promise")).to_contain_text("2 Jan 2100")
    expect(page.locator("[name=note]")).to_be_focused()

    ended = [{"order_id": order_id, "delivered_at": orders.at(0)}]
    server.ops.post("/outcomes", json={"outcomes": ended, "complete_through": None})
    page.reload()
    expect(page.locator("#call")).to_contain_text("This alert has ended: delivered.")
    click(page, "Reached")
    assert notes_of(server, order_id) == [("reached", "half written")]


def test_one_call_covers_a_customers_orders_and_its_call_back_is_shown(server, at_a_desk):
    theirs = [raise_alert(server, contact=LAN) for _ in range(2)]
    page, colleague = at_a_desk(), at_a_desk("Bình")
    press(page, "Alt+n")
    expect(page.locator("#related li")).to_have_count(1)
    press(colleague, "Alt+n")
    expect(colleague.locator("#call")).to_have_count(0)

    colleague.locator("#queue a").first.focus()
    page.fill("[name=retry_at]", "03:17")
    click(page, "Reached")
    expect(page.locator("#receipt")).to_contain_text("A call-back was agreed for")
    assert [alert_of(server, each)["call_back_at"][11:16] for each in theirs] == ["20:17"] * 2
    expect(colleague.locator("#queue")).to_contain_text("Call-backs to come")
    expect(colleague.locator("#queue a:focus")).to_have_count(1)


def test_a_customer_who_rings_in_is_helped_from_a_phone(server, at_a_desk):
    overdue = orders.past(orders.safe(contact=LAN), 10, promised_at=orders.at(-60))
    alerted = raise_alert(server, contact=LAN)
    server.ops.post("/predict", json=overdue)
    page = at_a_desk(**PHONE | {"locale": "en-GB"})
    page.fill("[name=q]", "+84901234567")
    press(page, "Enter")
    expect(page.locator(".found a")).to_have_text([alerted, overdue["order_id"]])
    for words in ("Risk", "Waiting", "Overdue"):
        expect(page.locator(".standing").get_by_text(words)).to_be_in_viewport(ratio=1)
    assert_usable(page)

    page.get_by_role("link", name=overdue["order_id"]).click()
    expect(page.locator(".overdue")).to_have_text("Overdue")
    expect(page.get_by_text("Risk of being late")).to_have_count(0)
    assert_usable(page)
    page.go_back()
    page.get_by_role("link", name=overdue["order_id"]).click()
    page.fill("[name=note]", "wants a call")
    click(page, "Raise an alert")
    assert notes_of(server, overdue["order_id"]) == [("raised_by_hand", "wants a call")]
    click(page, "Record as reached")
    assert alert_of(server, overdue["order_id"])["status"] == "resolved"


def test_operations_gives_a_field_a_label_that_agents_then_read(server, sign_in):
    page, order_id = sign_in(server, server.business.admin_key), raise_alert(server)
    page.get_by_role("link", name="Labels").click()
    page.get_by_label("distance_km").fill("way to the <door>")
    click(page, "Save the labels")
    assert_usable(page)
    page.goto(f"/console/order?id={order_id}")
    expect(page.locator(".reasons")).to_contain_text("way to the <door>")
