"""Signed-in visitors without a browser, and orders for them to see."""

import html
import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support import orders

on_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"], indirect=True)
PHONE = {"viewport": {"width": 375, "height": 740}, "color_scheme": "dark", "locale": "vi-VN"}


def signed_in(server, key, *, name=None):
    """A client that holds a session, and sends its form token with everything."""
    client = server.client()
    assert client.post("/console/sign-in", data={"key": key}).status_code == 303
    page = client.get("/console/calls/name").text
    client.headers["X-CSRF-Token"] = re.search(r'name="csrf" value="(\w+)"', page)[1]
    if name:
        client.post("/console/calls/name", data={"name": name})
    return client


def raise_alert(server, **changes):
    order = orders.risky(**changes)
    assert server.ops.post("/predict", json=order).json()["alert"]
    return order["order_id"]


def live_a_day(server):
    """Five alerts, of which three orders were late; and four silent orders, one of them late."""
    kinds = [(orders.risky, 90)] * 3 + [(orders.risky, 30)] * 2
    kinds += [(orders.safe, 400)] + [(orders.safe, 30)] * 3
    placed, outcomes = [], []
    for kind, minutes in kinds:
        promise = orders.at(-600 + (45 if kind is orders.risky else 300))
        placed.append(orders.past(kind(), 10, promised_at=promise))
        arrival = orders.at(minutes - 600)
        outcomes.append({"order_id": placed[-1]["order_id"], "delivered_at": arrival})
    server.ops.post("/predict/batch", json={"orders": placed}).raise_for_status()
    known = {"outcomes": outcomes, "complete_through": orders.at(0)}
    server.ops.post("/outcomes", json=known).raise_for_status()


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def assert_usable(page):
    """Accessible, and no wider than the screen."""
    # Axe would fetch the style sheets itself, which the policy forbids.
    results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def assert_nothing_out_of_sight(page):
    """No table has to be scrolled sideways."""
    hidden = "(tables) => tables.map((table) => table.scrollWidth - table.clientWidth)"
    assert set(page.locator(".scroll").evaluate_all(hidden)) == {0}


def uploaded_parts(business):
    return business.sql("SELECT part FROM stored_files WHERE folder LIKE 'uploads/%'")


def click(page, name):
    """A button or a link that leads to another page."""
    found = page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name))
    with page.expect_navigation():
        found.click()


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)
