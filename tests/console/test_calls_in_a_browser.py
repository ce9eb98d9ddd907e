"""An agent's day, in Chromium."""

from playwright.sync_api import expect

from tests.console.visitors import assert_usable, on_sqlite, press, raise_alert

pytestmark = on_sqlite

MARKUP = "<img src=x onerror=alert(1)> Đặng"


def test_an_agent_works_the_queue_by_keyboard_alone(server, sign_in):
    page = sign_in(server, server.business.key("agent"))
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type("ServingModel 7")
    press(page, "Enter")
    expect(page.locator("nav a")).to_have_text(["Calls", "Search"])

    first = raise_alert(server, contact={"name": MARKUP, "phone": "0901 234 567"})
    expect(page.locator("#queue")).to_contain_text(MARKUP)
    press(page, "n")
    expect(page.locator(".customer")).to_have_text(MARKUP)
    expect(page.locator(".phone")).to_have_attribute("href", "tel:0901234567")
    expect(page.locator(".reasons li").first).to_be_visible()
    assert_usable(page)

    second = raise_alert(server)
    page.keyboard.press("m")
    page.keyboard.type("Home from 1 to 3")
    page.keyboard.press("Escape")
    press(page, "1")
    expect(page.locator("#order-id")).to_have_text(second)
    last = server.ops.get(f"/alerts/{first}").json()["history"][-1]
    assert (last["action"], last["agent"], last["note"]) == (
        "reached",
        "ServingModel 7",
        "Home from 1 to 3",
    )

    page.fill("[name=note]", "half written")
    with page.expect_response("**/calls/take"):
        page.get_by_role("button", name="Keep it longer").click()
    expect(page.locator("[name=note]")).to_have_value("half written")
    press(page, "r")
    history = server.ops.get(f"/alerts/{second}").json()["history"]
    assert [event["action"] for event in history[-2:]] == ["renewed", "released"]

    page.keyboard.press("/")
    page.keyboard.type("+84901234567")
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text(first)
    assert_usable(page)
