"""From an empty installation and a workbook to live, in Vietnamese, in Chromium."""

import re
import shutil
import subprocess
import time

import polars as pl
from playwright.sync_api import expect

from app.domain import times
from tests.console import workbooks
from tests.console.visitors import assert_usable, click, uploaded_parts
from tests.support import orders
from tests.support.installations import eventually


def assert_no_command_line(page):
    assert not re.search(r"--[a-z]|latecall (train|models|keys)", page.inner_text("main"))


def upload(page, history, events=None):
    page.goto("/console/models/new")
    page.set_input_files("#history", history)
    page.set_input_files("#events", events or [])
    assert_usable(page)
    click(page, "Tải lên")


def activate(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()
    expect(page.get_by_role("status")).to_be_visible()


def test_the_whole_path(new_business, sign_in, require, tmp_path, record_property):
    require(shutil.which("curl"), "curl")
    business = new_business()
    simulated = orders.recent_orders(28, ending_days_ago=1, orders_a_day=200)
    is_early = pl.col("ordered_at") < times.now() - 15 * times.DAY
    exported, since = simulated.filter(is_early), simulated.filter(~is_early)
    history = workbooks.as_workbook(exported, tmp_path / "đơn hàng.xlsx")
    events = workbooks.events_file(exported, tmp_path / "hành trình.csv")

    with business.serve() as server:
        started = time.monotonic()
        page = sign_in(server, business.admin_key, locale="vi-VN")
        expect(page.locator("h1")).to_have_text("Bắt đầu với một tệp các đơn đã qua")
        upload(page, history, events)

        for name in ("order_id", "ordered_at", "promised_at", "delivered_at"):
            expect(page.locator(f"[name=history-{name}]")).to_have_value(workbooks.HEADERS[name])
        expect(page.locator("[name=events-event]")).to_have_value("Trạng thái")
        expect(page.locator("#history .preview")).to_contain_text(exported["order_id"][0])
        page.get_by_text("Các cột khác").click()
        page.get_by_label("Cân nặng: Cách dùng").select_option("drop")
        page.get_by_label("Khoảng cách (km): Tên").fill("distance_km")
        page.fill("#cost_fn", "60.000")
        click(page, "Huấn luyện mô hình")

        question = page.get_by_label("Một số như 8.000 nghĩa là gì?")
        question.select_option(label="Tám nghìn: dấu thập phân là dấu phẩy")
        assert_no_command_line(page)
        assert_usable(page)
        click(page, "Huấn luyện mô hình")
        page.reload()
        expect(page.locator("#progress progress")).to_be_visible()

        page.wait_for_selector("#columns", timeout=300_000)
        expect(page.get_by_role("row", name="Số điện thoại")).to_contain_text("thông tin liên hệ")
        expect(page.get_by_role("row", name="Cân nặng")).to_contain_text("theo yêu cầu của bạn")
        eventually(lambda: not uploaded_parts(business))
        assert business.installation.state.model_version is None
        expect(page.locator("[name=notice]:checked")).to_have_count(0)
        assert_no_command_line(page)
        assert_usable(page)
        page.get_by_label("15 phút", exact=True).check()
        activate(page, "Kích hoạt")
        policy = server.ops.get("/policy").json()
        assert (policy["cost_fn"], policy["notice_minutes"], policy["shadow"]) == (60_000, 15, True)
        first = business.installation.active_model()
        assert {"packed", "picked_up"} == set(first.scorer.event_names)
        assert first.fields[-1].example() > 100_000

        page.fill("[name='order.distance_km']", "25,5")
        page.get_by_label("Lượng mưa").fill("12")
        click(page, "Chấm điểm")
        expect(page.locator("#decision")).to_contain_text("Đang chạy thử ngầm")
        assert_usable(page)
        click(page, "Tạo khóa cho hệ thống đặt hàng")
        assert_usable(page)
        command = page.text_content("#command") + " --noproxy 127.0.0.1 --fail"
        answer = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
        assert f'"model_version":"{first.version}"' in answer.stdout
        record_property("seconds_to_a_first_request", round(time.monotonic() - started, 1))

        upload(page, workbooks.as_workbook(since, history), workbooks.events_file(since, events))
        expect(page.get_by_label("Một số như 8.000 nghĩa là gì?")).to_have_value("comma")
        click(page, "Chỉ lưu các đơn này vào lịch sử")
        expect(page.locator(".tile dd").first).to_have_text(f"{since.height:,}".replace(",", "."))
        assert server.ops.get("/alerts").json()["items"] == []

        page.goto("/console/models/new")
        click(page, "Huấn luyện lại")
        assert_usable(page)
        click(page, "Huấn luyện mô hình")
        page.wait_for_selector("#comparison", timeout=300_000)
        expect(page.locator("#comparison tbody b")).to_have_text(["Đang hoạt động", "Mới"])
        assert_usable(page)
        activate(page, "Kích hoạt")
        assert business.installation.state.model_version > first.version
        assert_usable(page)
        activate(page, "Quay lại mô hình này")
        assert business.installation.state.model_version == first.version

        click(page, "Chạy thật")
        with page.expect_navigation():
            page.locator("main button.primary").click()
        expect(page.locator("#in-shadow")).to_have_count(0)
        record_property("seconds_in_all", round(time.monotonic() - started, 1))
