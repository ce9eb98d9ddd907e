"""The Policy page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.visitors import PHONE, assert_usable, click, field, on_sqlite, signed_in
from tests.support import orders

pytestmark = on_sqlite


@pytest.fixture
def page(server, sign_in):
    page = sign_in(server, server.business.admin_key)
    page.goto("/console/policy")
    return page


def in_force(server, *names):
    policy = server.ops.get("/policy").json()
    return [policy[name] for name in names]


def test_notice_hours_limits_country_and_shadow_are_set_on_a_phone_in_vietnamese(server, sign_in):
    page = sign_in(server, server.business.admin_key, **PHONE)
    page.goto("/console/policy")
    page.fill("#cost_fn", "60.000")
    page.fill("#control_share", "7,5")
    page.fill("#notice_minutes", "3")
    page.select_option("[name=notice_unit]", "days")
    page.fill("[name=mon_opens]", "08:00")
    page.fill("[name=mon_closes]", "20:00")
    page.fill("[name=mon_capacity]", "1.500")
    page.select_option("#country", label="Việt Nam")
    page.select_option("#shadow", "true")
    assert_usable(page)
    click(page, "Xem lại và áp dụng")
    expect(page.locator("tbody")).to_contain_text("3 ngày")
    assert_usable(page)
    with page.expect_navigation():
        page.locator("main button.primary").click()
    names = ("cost_fn", "control_share", "notice_minutes", "country", "shadow")
    assert in_force(server, *names) == [60_000, 0.075, 4320, "VN", True]
    hours, limits = in_force(server, "calling_hours", "daily_capacity")
    assert (hours["mon"], hours["tue"], limits["mon"]) == ("08:00-20:00", "closed", 1500)
    assert_usable(page)


def test_an_old_form_reverts_nothing_that_a_colleague_has_changed(server, page):
    server.ops.patch("/policy", json={"cost_fn": 70_000, "daily_capacity": 100})
    page.fill("#max_attempts", "5")
    click(page, "Review and apply")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("#meanwhile")).to_contain_text("70,000")
    click(page, "Make it the policy")
    assert in_force(server, "cost_fn", "daily_capacity", "max_attempts") == [70_000, 100, 5]


def test_a_review_applies_only_what_it_showed(server, page):
    page.fill("#cost_fp", "50000")
    click(page, "Review and apply")
    expect(page.locator("main")).to_contain_text("the threshold is 50.0%")
    server.ops.patch("/policy", json={"cost_fn": 150_000})
    click(page, "Make it the policy")
    assert in_force(server, "cost_fp") == [8000]
    expect(page.get_by_role("alert")).to_contain_text("please review again")
    expect(page.locator("main")).to_contain_text("the threshold is 25.0%")
    click(page, "Make it the policy")
    assert in_force(server, "cost_fp", "cost_fn") == [50_000, 150_000]


def test_a_review_warns_of_what_stops_calls_or_erases_contacts(page):
    for name, typed in {
        "daily_capacity": 0,
        "control_share": 100,
        "contact_retention_days": 0,
    }.items():
        page.fill(f"#{name}", str(typed))
    click(page, "Review and apply")
    warnings = ["limit of 0 stops all calls", "100% stops all calls", "cannot be undone"]
    expect(page.locator("main .notice.bad")).to_contain_text(warnings)


def test_what_was_typed_survives_a_change_of_language_and_a_cancelled_review(server, page):
    page.fill("#cost_fn", "60,000")
    page.fill("#control_share", "7.5")
    click(page, "Tiếng Việt")
    expect(page.locator("#cost_fn")).to_have_value("60.000")
    click(page, "Xem lại và áp dụng")
    click(page, "English")
    expect(page.locator("tbody b")).to_contain_text(["60,000", "7.5%"])
    click(page, "Cancel")
    expect(page.locator("#cost_fn")).to_have_value("60,000")
    expect(page.locator("#control_share")).to_have_value("7.5")
    click(page, "Review and apply")
    click(page, "Make it the policy")
    assert in_force(server, "cost_fn", "control_share") == [60_000, 0.075]


def test_a_currency_must_be_a_code(server, page):
    page.fill("#currency", "dollars")
    click(page, "Review and apply")
    expect(page.locator("[aria-invalid]")).to_have_value("dollars")
    page.fill("#currency", "usd")
    click(page, "Review and apply")
    click(page, "Make it the policy")
    assert in_force(server, "currency") == ["USD"]


def test_the_notice_is_set_beside_its_curve_and_the_review_counts_what_falls_due(server, page):
    validation = server.business.installation.active_model().manifest.validation
    expect(page.locator("#notices tbody tr")).to_have_count(len(validation.notices) + 1)
    expect(page.locator("#notices tbody td").first).to_have_text(
        f"{validation.notices[0].saving:.0%}"
    )
    expect(page.locator("main")).to_contain_text("A shorter one always looks cheaper")
    server.ops.patch("/policy", json={"notice_minutes": 10})
    for minutes in (100, 110, 300):
        server.ops.post("/predict", json=orders.safe(promised_at=orders.at(minutes)))
    page.reload()
    page.fill("#notice_minutes", "2")
    page.select_option("[name=notice_unit]", "hours")
    click(page, "Review and apply")
    expect(page.locator("#falling-due")).to_contain_text("at once: 2.")


def test_every_page_says_when_shadow_is_on(server, ops):
    agent = signed_in(server, server.business.key("agent"), name="Lan")
    links = re.findall(r'<a href="([^"]+)"', ops.get("/console/policy").text.split("nav")[1])
    visits = [*((ops, link) for link in links), (agent, "/console/calls")]
    assert len(visits) > 9
    for is_on in (True, False):
        server.ops.patch("/policy", json={"shadow": is_on})
        for client, link in visits:
            assert ("Shadow is on" in client.get(link).text) == is_on, link


def test_applying_the_threshold_of_the_prices_goes_on_following_them(ops):
    review = ops.get("/console/policy/review?cost_fp=50000&threshold=0.5")
    assert field(review, "changes") == '{"cost_fp": 50000.0}'


@pytest.mark.parametrize("typed", ["0", "many", "nan", "1e999", "2.5", ""])
def test_a_wrong_setting_is_marked_and_kept_as_typed(ops, typed):
    page = ops.get("/console/policy/review", params={"max_attempts": typed})
    assert (page.status_code, field(page, "max_attempts")) == (422, typed)
    assert re.findall(r'id="(\w+)"[^>]*aria-invalid', page.text) == ["max_attempts"]
