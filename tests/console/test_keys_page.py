"""The Keys page, in Chromium."""

import pytest
from playwright.sync_api import expect

from app.services.admin import access
from tests.console.visitors import (
    PHONE,
    assert_nothing_out_of_sight,
    assert_usable,
    click,
    on_sqlite,
)


@pytest.fixture
def page(server, sign_in):
    page = sign_in(server, server.business.admin_key)
    page.goto("/console/keys")
    return page


def make(page, name, role):
    page.fill("main [name=name]:not([type=hidden])", name)
    page.select_option("#role", role)
    click(page, "Make a key")
    return page.text_content("#secret")


def revoke(page, name):
    with page.expect_navigation():
        page.get_by_role("row", name=name).get_by_role("button").click()


@on_sqlite
def test_a_new_key_outlives_a_change_of_language_but_is_shown_only_once(server, page):
    key = make(page, "<day> shift", "agent")
    click(page, "Tiếng Việt")
    expect(page.get_by_text(key)).to_be_visible()
    assert key not in page.url + page.evaluate("JSON.stringify(sessionStorage)")
    page.reload()
    assert key not in page.content()
    assert server.client(key).get("/alerts").is_success
    revoke(page, "<day> shift")
    assert server.client(key).get("/alerts").status_code == 401


@on_sqlite
def test_no_role_is_chosen_at_first_and_an_error_keeps_the_chosen_one(page):
    expect(page.locator("#role")).to_have_value("")
    make(page, "admin", "monitor")
    expect(page.get_by_role("alert")).to_contain_text("Choose another name")
    expect(page.locator("#role")).to_have_value("monitor")


@on_sqlite
def test_an_old_page_does_not_revoke_a_newer_key_of_the_same_name(server, page):
    make(page, "web shop", "agent")
    access.revoke_key(server.business.database, "web shop")
    newer = access.create_key(server.business.installation, name="web shop", role="agent")
    revoke(page, "web shop")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was revoked")
    assert server.client(newer).get("/alerts").is_success


@on_sqlite
def test_a_long_name_leaves_the_button_in_sight_on_a_phone(server, sign_in):
    access.create_key(server.business.installation, name="x" * 200, role="monitor")
    page = sign_in(server, server.business.admin_key, **PHONE)
    page.goto("/console/keys")
    assert_nothing_out_of_sight(page)
    assert_usable(page)


def test_the_only_operations_key_cannot_be_revoked(business, sign_in):
    del business.env["LATECALL_ADMIN_KEY"]
    only = access.create_key(business.installation, name="head office", role="ops")
    with business.serve() as server:
        page = sign_in(server, only)
        page.goto("/console/keys")
        revoke(page, "head office")
        expect(page.get_by_role("alert")).to_contain_text("only operations key")
        make(page, "deputy", "ops")
        revoke(page, "head office")
        expect(page.locator("h1")).to_have_text("Sign in")
