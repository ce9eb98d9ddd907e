"""The overview and the explorer, in Chromium."""

import polars as pl
from playwright.sync_api import expect

from tests.console.visitors import PHONE, assert_usable, click, live_a_day, on_sqlite, raise_alert

pytestmark = on_sqlite


def figure(page, name):
    return page.locator(f".cells [data-figure={name}], .dial [data-figure={name}]").first


def test_operations_reads_the_two_answers_and_applies_a_threshold(server, sign_in):
    live_a_day(server)
    page = sign_in(server, server.business.admin_key, reduced_motion="reduce")
    expect(page.locator("#alerted .answer")).to_have_text("3 of 5")
    expect(page.locator("#missed .answer")).to_have_text("1 of 4")
    # Nobody called, so four customers went unwarned. Calling all nine would have cost 40,000.
    expect(page.locator("#really")).to_contain_text("₫200,000, against ₫40,000")
    expect(page.locator("#if-worked")).to_contain_text("₫66,000, against ₫40,000")
    expect(page.locator("#staffing tbody tr").first).to_be_visible()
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


def explorer(server, sign_in, **options):
    page = sign_in(server, server.business.admin_key, reduced_motion="reduce", **options)
    page.goto("/console/explorer")
    return page


def use_file(page, path, columns):
    pl.DataFrame(columns).write_csv(path)
    page.set_input_files("[name=file]", path)


def downloaded(page):
    with page.expect_download() as download:
        page.click("#report")
    return download.value.suggested_filename, download.value.path().read_text("utf-8")


def test_the_explorers_report_is_a_what_if_with_the_figures_on_the_screen(
    server, sign_in, tmp_path
):
    page = explorer(server, sign_in)
    columns = {"y_true": [1, 1, 0, 0], "y_pred": [0, 0, 0, 1], "y_score": [0.9, 0.5, 0.4, 0.01]}
    use_file(page, tmp_path / "both.csv", columns)
    expect(figure(page, "cost")).to_have_text("₫8,000")
    expect(page.get_by_role("row", name="As really decided")).to_contain_text("₫108,000")
    name, report = downloaded(page)
    assert name == "what-if.html"
    assert "This did not happen" in report
    assert "₫8,000, against ₫16,000" in report


def test_a_limit_typed_just_before_a_click_is_used(server, sign_in, tmp_path):
    live_a_day(server)
    page = explorer(server, sign_in)
    expect(figure(page, "cost")).to_have_text("₫66,000")
    columns = {"y_true": [1, 1, 1, 0], "y_score": [0.9, 0.8, 0.7, 0.1]}
    use_file(page, tmp_path / "a.csv", columns | {"ordered_at": ["2026-05-04T10:00"] * 4})
    expect(figure(page, "cost")).to_have_text("₫0")
    page.fill("[name=max_alerts_per_day]", "2")
    page.get_by_role("button", name="Cheapest").click(delay=700)
    expect(figure(page, "cost")).to_have_text("₫50,000")
    expect(figure(page, "threshold")).to_have_text("80.0%")
    expect(page.locator("#limit")).to_have_text("The limit is 2 calls on each day.")
    page.get_by_role("button", name="live pacing").click()
    expect(page.get_by_role("row", name="Paced")).to_contain_text("₫50,000")

    page.fill("[name=max_alerts_per_day]", "1")
    click(page, "Review and apply")
    click(page, "Make it the policy")
    policy = server.ops.get("/policy").json()
    assert (policy["daily_capacity"], policy["threshold"]) == (1, 0.9)


def test_after_back_the_form_and_the_figures_agree(server, sign_in, tmp_path):
    live_a_day(server)
    page = explorer(server, sign_in)
    use_file(page, tmp_path / "a.csv", {"y_true": [0], "y_score": [0.9]})
    page.fill("#question [name=cost_fp]", "1000")
    click(page, "Review and apply")
    page.go_back()
    expect(figure(page, "cost")).to_have_text("₫52,000")
    expect(page.locator("#question [name=cost_fp]")).to_have_value("1000")
    expect(page.locator("[name=file]")).to_have_value("")
    expect(page.locator("#apply [name=cost_fp]")).to_have_value("1,000")


def test_the_policys_cap_says_when_it_cannot_apply_and_can_be_cleared(server, sign_in, tmp_path):
    server.ops.patch("/policy", json={"daily_capacity": 1})
    page = explorer(server, sign_in)
    columns = {"y_true": [1, 1, 1, 0], "y_score": [0.9, 0.8, 0.7, 0.1]}
    use_file(page, tmp_path / "a.csv", columns)
    expect(page.locator("#exploration .notice")).to_contain_text("limit is not applied")
    page.fill("[name=days]", "2")
    page.keyboard.press("Tab")
    expect(page.locator("#limit")).to_have_text("The limit is 2 calls in all.")
    use_file(page, tmp_path / "b.csv", columns)
    expect(page.locator("#exploration .notice")).to_contain_text("limit is not applied")
    expect(page.locator("[name=days]")).to_have_value("")

    page.fill("[name=max_alerts_per_day]", "")
    click(page, "Review and apply")
    click(page, "Make it the policy")
    assert server.ops.get("/policy").json()["daily_capacity"] is None


def test_the_policys_hours_and_weekday_limits_can_be_left_out(server, sign_in, tmp_path):
    days = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
    week = {"calling_hours": dict.fromkeys(days, "08:00-18:00")}
    server.ops.patch("/policy", json=week | {"daily_capacity": dict.fromkeys(days, 1) | {"tue": 2}})
    page = explorer(server, sign_in)
    monday_evening = {
        "y_true": [1] * 4,
        "y_score": [0.9] * 4,
        "ordered_at": ["2026-05-04T20:00"] * 4,
    }
    use_file(page, tmp_path / "a.csv", monday_evening)
    expect(figure(page, "tp")).to_have_text("2")
    page.get_by_label("calling hours").uncheck()
    expect(figure(page, "tp")).to_have_text("1")
    page.get_by_label("limits by weekday").uncheck()
    expect(figure(page, "tp")).to_have_text("4")


def test_in_vietnamese_prices_are_typed_as_printed_and_notes_are_translated(
    server, sign_in, tmp_path
):
    page = explorer(server, sign_in, **PHONE)
    expect(page.locator("#question [name=cost_fn]")).to_have_value("50.000")
    use_file(
        page, tmp_path / "a.csv", {"y_true": [1, 0], "y_score": [0.01, 0.9], "kho": ["a", "b"]}
    )
    page.fill("#question [name=cost_fn]", "60.000")
    page.fill("#question [name=cost_fp]", "7,5")
    page.keyboard.press("Tab")
    expect(figure(page, "cost")).to_have_text("60.008 ₫")
    expect(page.locator(".small-print")).to_contain_text("Các cột không dùng: kho.")
    assert_usable(page)
    page.fill("#question [name=cost_fp]", "tám nghìn")
    page.keyboard.press("Tab")
    expect(page.locator("#exploration [role=alert]")).to_be_visible()
    expect(page.locator("#exploration [lang=en]")).to_have_count(0)


def test_an_ambiguous_file_is_asked_about_on_the_page(server, sign_in, tmp_path):
    page = explorer(server, sign_in)
    columns = {"y_true": [1, 0], "risk": [0.9, 0.1], "ordered_at": ["03/04/2026", "05/04/2026"]}
    use_file(page, tmp_path / "a.csv", columns)
    page.locator("[data-asked][name=column]").select_option("y_score=risk")
    expect(page.locator("[data-asked][name=date_order]")).to_be_visible()
    expect(page.locator("#exploration")).not_to_contain_text("--")
    page.select_option("[name=date_order]", "dmy")
    expect(figure(page, "alerts_per_day")).to_have_text("0.3")
    use_file(page, tmp_path / "b.csv", {"y_true": [1, 1], "y_score": [0.9, 0.9]})
    expect(figure(page, "tp")).to_have_text("2")
    expect(page.locator(".questions")).to_have_count(0)
    use_file(page, tmp_path / "like_the_first.csv", columns)
    expect(figure(page, "tp")).to_have_text("1")
    expect(page.locator("[name=date_order]")).to_have_value("dmy")


def test_the_overview_fits_a_phone_before_any_outcome_and_after(server, sign_in):
    raise_alert(server)
    page = sign_in(server, server.business.admin_key, **PHONE)
    expect(page.locator(".empty")).to_contain_text("có 1 cảnh báo")
    live_a_day(server)
    page.reload()
    expect(page.locator("#really")).to_contain_text("200.000 ₫")
    assert_usable(page)
