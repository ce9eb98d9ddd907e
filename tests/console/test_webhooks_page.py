"""The Webhooks page, in Chromium, with a receiver on loopback."""

import pytest
from playwright.sync_api import expect

from tests.console.visitors import (
    PHONE,
    assert_nothing_out_of_sight,
    assert_usable,
    click,
    on_sqlite,
    raise_alert,
)
from tests.support.installations import eventually
from tests.support.receivers import Receiver

pytestmark = on_sqlite


@pytest.fixture
def page(server, sign_in):
    page = sign_in(server, server.business.admin_key, viewport=PHONE["viewport"])
    page.goto("/console/webhooks")
    return page


def add(page, url):
    page.fill("[name=url]", url)
    click(page, "Add the webhook")


def status(page):
    return page.locator(".webhook .badge").first


def wait_for(server, page, wanted):
    eventually(lambda: server.ops.get("/webhooks").json()["items"][0]["status"] == wanted)
    page.reload()


def test_a_webhook_is_green_only_once_a_test_has_arrived(server, page):
    with Receiver(lambda n: (500 if n == 1 else 204, {})) as receiver:
        add(page, receiver.url.replace("//", "//dispatch:hunter2@") + "x" * 300)
        expect(page.locator("#secret")).to_contain_text("whsec_")
        expect(status(page)).to_have_text("Nothing sent yet")
        assert "hunter2" not in page.content()
        click(page, "Send a test")
        expect(page.get_by_role("alert")).to_contain_text("did not arrive")
        expect(status(page)).to_have_text("Failing")
        click(page, "Send a test")
        expect(status(page)).to_have_text("Delivering")
        expect(page.locator("tbody .badge")).to_have_text(["204", "500"])
        assert_nothing_out_of_sight(page)
        assert_usable(page)
        click(page, "Delete")
        assert server.ops.get("/webhooks").json()["items"] == []


def test_a_webhook_stays_red_while_a_message_is_still_failing(server, page):
    def refuses_alerts(n):
        return 204 if receiver.messages[n - 1]["type"] == "webhook.test" else 500, {}

    with Receiver(refuses_alerts) as receiver:
        add(page, receiver.url)
        raise_alert(server)
        wait_for(server, page, "failing")
        click(page, "Send a test")
        expect(page.get_by_role("status")).to_contain_text("arrived")
        expect(status(page)).to_have_text("Failing")


def test_a_webhook_that_answered_410_can_be_resumed(server, page):
    with Receiver(lambda n: (410 if n == 1 else 204, {})) as receiver:
        add(page, receiver.url)
        raise_alert(server)
        wait_for(server, page, "stopped")
        expect(status(page)).to_have_text("Stopped by the receiver")
        click(page, "Resume")
        later = raise_alert(server)
        eventually(lambda: later in receiver.by_order())


def test_the_same_address_is_refused_and_the_form_keeps_its_ticks(server, page):
    with Receiver() as receiver:
        add(page, receiver.url)
        page.get_by_label("An alert changes").uncheck()
        add(page, receiver.url)
        expect(page.get_by_role("alert")).to_contain_text("has that address already")
        expect(page.locator("[name=events]:checked")).to_have_count(2)
        click(page, "Tiếng Việt")
        expect(page.locator("[name=url]")).to_have_value(receiver.url)
        expect(page.locator("[name=events]:checked")).to_have_count(2)
        assert len(server.ops.get("/webhooks").json()["items"]) == 1
