"""Reports and their downloads, as forms and files."""

import re

import polars as pl
import pytest

from tests.console.visitors import live_a_day, raise_alert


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
