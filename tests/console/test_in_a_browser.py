"""What every page shares, in Chromium."""

from playwright.sync_api import expect

from app.demo import sign_in_links
from tests.console.visitors import PHONE, assert_usable, live_a_day, on_sqlite, press, raise_alert

pytestmark = on_sqlite


def test_every_screen_suits_a_phone_in_vietnamese_and_in_the_dark(server, sign_in):
    live_a_day(server)
    raise_alert(server, contact={"name": "Khách " * 20, "phone": "0901 234 567"})
    page = sign_in(server, server.business.admin_key, reduced_motion="reduce", **PHONE)
    expect(page.locator("#alerted .answer")).to_have_text("3 trên 5")
    for link in [link.get_attribute("href") for link in page.locator("nav a").all()]:
        assert page.goto(link).ok
        if link.endswith("calls"):
            press(page, "Alt+n")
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
