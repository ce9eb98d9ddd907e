"""Each role's day, in Chromium."""

import polars as pl
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from app.demo import sign_in_links
from tests.console.visitors import live_a_day, on_sqlite, raise_alert

pytestmark = on_sqlite

MARKUP = "<img src=x onerror=alert(1)> Đặng"
PHONE = {"viewport": {"width": 375, "height": 740}, "color_scheme": "dark", "locale": "vi-VN"}


def assert_usable(page):
    """Accessible, and no wider than the screen."""
    # Axe would fetch the style sheets itself, which the policy forbids.
    results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def figure(page, name):
    return page.locator(f".cells [data-figure={name}], .dial [data-figure={name}]").first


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


def test_operations_reads_the_two_answers_and_applies_a_threshold(server, sign_in):
    live_a_day(server)
    page = sign_in(server, server.business.admin_key, reduced_motion="reduce")
    expect(page.locator("#alerted .answer")).to_have_text("3 of 5")
    expect(page.locator("#missed .answer")).to_have_text("1 of 4")
    expect(page.locator("#monitor .badge")).to_be_visible()
    assert_usable(page)

    page.get_by_role("link", name="Threshold explorer").click()
    expect(figure(page, "cost")).to_have_text("₫66,000")
    page.locator("#threshold").press("Home")
    expect(figure(page, "fp")).to_have_text("5")
    page.fill("#question [name=cost_fp]", "1000")
    page.keyboard.press("Tab")
    expect(figure(page, "cost")).to_have_text("₫5,000")
    assert_usable(page)

    page.locator("#threshold").fill("0.3")
    page.get_by_role("button", name="Review and apply").click()
    expect(page.locator("tbody")).to_contain_text("30%")
    assert server.ops.get("/policy").json()["threshold"] is None
    page.get_by_role("button", name="Make it the policy").click()
    expect(page.get_by_role("status")).to_contain_text("in force")
    policy = server.ops.get("/policy").json()
    assert (policy["threshold"], policy["cost_fp"]) == (0.3, 1000)


def test_the_explorer_shows_of_a_file_what_the_api_answers(server, sign_in, tmp_path):
    batch = {"y_true": [n % 3 == 0 or n > 80 for n in range(100)]}
    batch["y_score"] = [n / 100 for n in range(100)]
    pl.DataFrame(batch).write_csv(tmp_path / "scores.csv")
    page = sign_in(server, server.business.admin_key)
    page.goto("/console/explorer")
    page.set_input_files("[name=file]", tmp_path / "scores.csv")
    for threshold in (0.07, 0.5, 0.81):
        page.locator("#threshold").fill(str(threshold))
        answer = server.ops.post("/evaluate", json=batch | {"threshold": threshold}).json()
        for cell, count in answer["confusion"].items():
            expect(figure(page, cell)).to_have_text(str(count))
        expect(figure(page, "cost")).to_have_text(f"₫{answer['cost']:,.0f}")

    page.fill("[name=days]", "2")
    page.fill("[name=max_alerts_per_day]", "10")
    page.keyboard.press("Tab")
    page.get_by_role("button", name="At the limit").click()
    expect(figure(page, "alerts_per_day")).to_have_text("10")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as a report").click()
    assert "scores.csv" in download.value.path().read_text("utf-8")

    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    page.set_input_files("[name=file]", tmp_path / "other.csv")
    expect(page.locator("#exploration [role=alert]")).to_contain_text("y_true")


def test_every_screen_suits_a_phone_in_vietnamese_and_in_the_dark(server, sign_in):
    live_a_day(server)
    raise_alert(server, contact={"name": "Khách " * 20, "phone": "0901 234 567"})
    page = sign_in(server, server.business.admin_key, reduced_motion="reduce", **PHONE)
    expect(page.locator("#alerted .answer")).to_have_text("3 trên 5")
    for link in [link.get_attribute("href") for link in page.locator("nav a").all()]:
        assert page.goto(link).ok
        if link.endswith("calls"):
            press(page, "n")
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert_usable(page)


def test_a_link_signs_in_once_and_leaves_no_secret_in_the_address(server, sign_in):
    key = server.business.key("agent")
    token = sign_in_links.issue(server.business.installation, key)
    first, second = sign_in(server, None), sign_in(server, None)
    first.goto(f"/console/sign-in#once={token}", wait_until="commit")
    expect(first.locator("h1")).to_have_text("Who is calling?")
    second.goto(f"/console/sign-in#once={token}", wait_until="commit")
    expect(second.get_by_role("alert")).to_contain_text("already been used")
    assert_usable(second)
    assert token not in first.url + second.url + server.log()
