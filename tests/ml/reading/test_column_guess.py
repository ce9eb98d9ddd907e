"""Guessing the core columns."""

import pytest

from app.files.options import FileOptions
from app.files.table import Table
from app.ml.reading.column_guess import guess_event_columns, guess_history_columns

PLACED, PICKED, ARRIVED = "2026-03-14 09:1{n}", "2026-03-15 10:2{n}", "2026-03-17 16:3{n}"
DUE = "2026-03-18 18:00"


def guess(columns, guess=guess_history_columns):
    rows = [{header: cell.format(n=n) for header, cell in columns.items()} for n in range(9)]
    table = Table.from_records(rows, FileOptions(timezone="UTC"))
    return {ours: table.header(name) for ours, name in guess(table).items()}


@pytest.mark.parametrize(
    "headers",
    [
        ("order_id", "ordered_at", "promised_at", "delivered_at"),
        ("Mã ĐH", "Ngày tạo đơn", "Ngày giao dự kiến", "Ngày giao thực tế"),
        ("Số vận đơn", "Thời gian đặt hàng", "Hạn giao", "Hoàn thành lúc"),
        ("Order No.", "Order Date", "Estimated Delivery", "Actual Delivery"),
        ("ID", "t0", "t1", "t2"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_core_columns_are_found_in_any_order(headers, step):
    columns = dict(zip(headers, ("A-{n}", PLACED, DUE, ARRIVED), strict=True))
    others = {"Số lượng đơn": "{n}", "Phí giao hàng": "1{n}", "Customer ID": "C{n}"}
    found = guess(dict(list((others | columns).items())[::step]))
    meanings = ("order_id", "ordered_at", "promised_at", "delivered_at")
    assert found == dict(zip(meanings, headers, strict=True))


def test_of_several_steps_the_first_is_the_order_and_the_last_is_the_delivery():
    found = guess(
        {
            "delivered to customer": ARRIVED,
            "delivered to carrier": PICKED,
            "order approved": PICKED,
            "order placed": PLACED,
            "due": DUE,
        }
    )
    assert (found["ordered_at"], found["delivered_at"]) == ("order placed", "delivered to customer")


def test_dates_that_leave_a_question_open_and_durations_are_still_guessed():
    columns = {"Ngày đặt": "0{n}/11/2026", "promised minutes": "30", "actual minutes": "2{n}"}
    assert list(guess(columns | {"Ngày đặt": "03/04/2026 09:1{n}"}).values()) == list(columns)


def test_without_times_a_column_of_labels_is_the_outcome():
    assert guess({"Số phút trễ": "1{n}", "Giao trễ": "có"}) == {"is_late": "Giao trễ"}


def test_the_columns_of_events_are_found():
    found = guess({"Lúc": PICKED, "Việc": "picked_up", "Mã đơn": "A-{n}"}, guess_event_columns)
    assert found == {"order_id": "Mã đơn", "event": "Việc", "at": "Lúc"}
