"""Reports and their downloads, as forms and files."""

import re
from io import BytesIO
from zipfile import ZipFile

import polars as pl
import pytest

from tests.console.visitors import live_a_day, raise_alert
from tests.support import orders


def test_exported_reports_hold_the_cells_and_no_contact_details(server, ops):
    live_a_day(server)
    raise_alert(server, contact={"phone": "0901234567"})
    days = pl.read_csv(ops.get("/console/download/days?format=csv").content)
    assert days.select("Caught", "Needless calls", "Missed").sum().row(0) == (3, 2, 1)
    page = ops.get("/console/download/report").text
    assert "<b>3</b> of 5" in page
    assert "901234567" not in page + ops.get("/console/download/orders?format=csv").text


@pytest.mark.parametrize("column", ["y_score", "y_pred"])
def test_the_command_writes_a_report_that_needs_no_other_file(business, column):
    rows = {"y_true": [1, 1, 1, 1, 0, 0], column: [1, 1, 0, 0, 1, 0]}
    pl.DataFrame(rows).write_csv(business.folder / "<b>.csv")
    business.run("evaluate", "<b>.csv", "--report", "out.html", "--language", "vi")
    page = (business.folder / "out.html").read_text("utf-8")
    assert "<b>2</b> trên 3" in page
    assert "&lt;b&gt;.csv" in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)


def test_with_no_outcomes_the_report_counts_the_alerts_and_keeps_the_monitors_warning(server, ops):
    placed = [orders.past(orders.risky(), 9) for _ in range(12)]
    server.ops.post("/predict/batch", json={"orders": placed})
    answer = ops.get("/console/download/report")
    assert re.search(
        r'filename="report_[-\d]+_[-\d]+\.html"', answer.headers["content-disposition"]
    )
    assert "The pending orders have 12 alerts" in answer.text
    assert "came after their promise had passed" in answer.text


def test_the_report_prints_each_price_that_its_costs_come_from(server, ops):
    live_a_day(server)
    server.ops.patch("/policy", json={"cost_fn": 70_000})
    raise_alert(server)
    assert "₫70,000 for a missed" not in ops.get("/console/download/report").text
    live_a_day(server)
    page = ops.get("/console/download/report").text
    assert re.findall(r"₫([\d,]+) for a missed", page) == ["50,000", "70,000"]


def test_the_spreadsheet_adds_up_to_the_report_and_shows_shares_as_percentages(server, ops):
    live_a_day(server)
    report, book = server.ops.get("/report").json(), ops.get("/console/download/days").content
    totals = pl.read_excel(BytesIO(book)).select("^Cost.*$").sum().row(0)
    assert totals == (report["realised_cost"], report["cost"], report["cost_with_no_model"])
    assert totals == (200_000, 66_000, 40_000)
    assert re.search(r'formatCode="[0.]+%"', ZipFile(BytesIO(book)).read("xl/styles.xml").decode())
