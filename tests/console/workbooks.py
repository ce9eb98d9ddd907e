"""A simulated business's exports, as its head of operations would save them."""

import polars as pl
import xlsxwriter

from app.demo import simulation

HEADERS = {
    "order_id": "Mã đơn hàng",
    "ordered_at": "Ngày đặt",
    "promised_at": "Hẹn giao",
    "delivered_at": "Giao lúc",
    "hub": "Kho",
    "district": "Quận",
    "service": "Dịch vụ",
    "distance_km": "Khoảng cách (km)",
    "rain_mm": "Lượng mưa",
    "weight_kg": "Cân nặng",
    "order_value": "Giá trị",
    "phone": "Số điện thoại",
}


def local(*names):
    instants = pl.col(*names).cast(pl.Datetime("us", "UTC"))
    return instants.dt.convert_time_zone(simulation.TIMEZONE).dt.replace_time_zone(None)


def in_vietnamese(orders):
    """Local times, and Vietnamese headers. The values are text such as `250.000`, which may mean
    two things.
    """
    return (
        orders.with_columns(
            local("ordered_at", "promised_at", "delivered_at"),
            order_value=pl.format("{}.000", (pl.col("order_value") // 1000).clip(1, 999).cast(int)),
            phone=pl.format("09{}", pl.int_range(10**7, 10**7 + pl.len())),
        )
        .select(*HEADERS)
        .rename(HEADERS)
    )


def as_workbook(orders, path):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet("Đơn hàng")
        sheet.write(0, 0, "BÁO CÁO GIAO HÀNG (dữ liệu mô phỏng)")
        in_vietnamese(orders).write_excel(workbook, sheet, position="A3")
    return path


def events_file(orders, path):
    events = simulation.events_of(orders).with_columns(local("at").dt.to_string("%F %T"))
    events.rename({"order_id": "Mã vận đơn", "event": "Trạng thái", "at": "Lúc"}).write_csv(path)
    return path
