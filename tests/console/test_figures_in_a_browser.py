"""The overview and the explorer, in Chromium."""

import polars as pl
from playwright.sync_api import expect

from tests.console.visitors import assert_usable, live_a_day, on_sqlite

pytestmark = on_sqlite


def figure(page, name):
    return page.locator(f".cells [data-figure={name}], .dial [data-figure={name}]").first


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
