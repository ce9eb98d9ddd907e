import io
import zipfile
from datetime import datetime, time
from pathlib import Path

import pytest

from app.domain.times import parse_time
from app.errors import BadInput, TooLarge
from app.files import workbook_checks

SHEET = "xl/worksheets/sheet1.xml"
SMALL = [["order_id", "kg"], ["A1", 1.5], ["A2", 2]]


def archive_of(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[SHEET]
    return archive_of(parts | {SHEET: parts[SHEET].replace(old, new)})


@pytest.mark.parametrize("options", [{}, {"date_1904": True}, {"constant_memory": True}])
def test_the_table_is_found_and_typed_wherever_it_lies(read, workbook, options):
    rows = [
        [],
        [None, "Báo cáo"],
        [None, "order_id", "ordered_at", "y_score", "y_true"],
        [None, 1001, datetime(2026, 4, 3, 14, 5), 0.123456789012345, True],
        [],
        [None, 1002, 46115.5, 0.5, False],
        [None, "Tổng", None, 0.62],
    ]
    table = read(workbook([["Read me first"]], rows, **options))
    assert table.identifiers("order_id").to_list() == ["1001", "1002"]
    assert table.probabilities("y_score").to_list() == [0.123456789012345, 0.5]
    assert table.labels("y_true").to_list() == [True, False]
    assert table.times("ordered_at").to_list() == [
        parse_time(f"2026-04-03T{clock}+07:00", "UTC") for clock in ("14:05", "12:00")
    ]
    assert table.row_number(1) == 6


def test_a_number_cell_is_never_in_doubt_but_a_text_cell_is(read, workbook):
    table = read(workbook([["kg", "fee"], [1.234, "8.000"], ["see note", "9.000"]]))
    assert table.numbers("kg").to_list() == [1.234, None]
    with pytest.raises(BadInput, match="--decimal"):
        table.numbers("fee")


def test_a_time_of_day_reads_as_it_would_in_csv(read, workbook):
    assert read(workbook([["slot"], [time(14, 5)]])).categories("slot").to_list() == ["14:05:00"]


def test_an_error_cell_is_not_a_blank(read, workbook):
    rows = [
        [None, "order_id", "delivered_at"],
        [None, "A1", datetime(2026, 4, 3)],
        [None, "A2", "#N/A"],
    ]
    with pytest.raises(BadInput, match="Row 3, delivered_at: '#ERROR!'"):
        read(workbook([["Read me first"]], rows)).times("delivered_at")


def test_an_error_cell_in_an_old_xls_file_is_not_a_blank(read):
    # Its second sheet has a time, #N/A, a blank and #DIV/0!, from cell C3 down.
    table = read(Path(__file__).with_name("error_cells.xls").read_bytes())
    assert table.is_filled("delivered_at").to_list() == [True, True, False, True]
    with pytest.raises(BadInput, match=r"Row 4, delivered_at: '#ERROR!'.*row 6"):
        table.times("delivered_at")


@pytest.mark.parametrize(
    "parts",
    [{"content.xml": '<table:table-cell calcext:value-type="error"/>'}, {"xl/workbook.bin": ""}],
    ids=["ods", "xlsb"],
)
def test_a_workbook_whose_errors_would_read_as_blanks_is_refused_with_the_fix(read, parts):
    with pytest.raises(BadInput, match=r"it as \.xlsx"):
        read(archive_of(parts))


def test_a_table_that_goes_on_over_two_sheets_is_not_read_by_half(read, workbook):
    with pytest.raises(BadInput, match="'Sheet1', 'Sheet2' have the same columns"):
        read(workbook(SMALL, SMALL))


def test_an_opendocument_spreadsheet_is_read(read):
    def cell(kind, value):
        attribute = {"date": "date-value", "float": "value", "string": "string-value"}[kind]
        return f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}"/>'

    header = cell("string", "ordered_at") + cell("string", "kg")
    row = cell("date", "2026-04-03T14:05:00") + cell("float", 1.234)
    content = f"""<office:document-content><office:body><office:spreadsheet>
        <table:table table:name="Orders">
        <table:table-row>{header}</table:table-row><table:table-row>{row}</table:table-row>
        </table:table></office:spreadsheet></office:body></office:document-content>"""
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": content,
    }
    table = read(archive_of(parts))
    assert table.times("ordered_at").to_list() == [parse_time("2026-04-03T14:05+07:00", "UTC")]
    assert table.numbers("kg").to_list() == [1.234]


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, workbook, monkeypatch):
    monkeypatch.setattr(workbook_checks, "_MOST_UNPACKED", 1_000_000)
    with pytest.raises(TooLarge, match="unpacks"):
        read(edited(workbook(SMALL), b"<sheetData>", b"<sheetData>" + b" " * 1_000_000))


def test_a_stray_cell_in_the_far_corner_is_refused(read, workbook):
    with pytest.raises(TooLarge, match="beyond the table"):
        read(edited(workbook(SMALL), b'r="B3"', b'r="XFD1048576"'))


def test_a_sheet_that_only_declares_a_huge_range_is_read(read, workbook):
    assert len(read(edited(workbook(SMALL), b'ref="A1:B3"', b'ref="A1:XFD1048576"'))) == 2


def test_an_empty_or_damaged_workbook_says_so(read, workbook):
    with pytest.raises(BadInput, match="empty"):
        read(workbook([]))
    for content in (workbook(SMALL)[:-300], archive_of({"orders.csv": "a,b"})):
        with pytest.raises(BadInput, match="damaged"):
            read(content)
