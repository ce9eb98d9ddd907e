import pytest
import xlsxwriter

from app.files.options import FileOptions
from app.files.table import read_table


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as an upload whose name says nothing."""

    def read(content, *, timezone="Asia/Ho_Chi_Minh", max_rows=10_000_000, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, FileOptions(timezone, **options), max_rows=max_rows)

    return read


@pytest.fixture
def column(read):
    """A table whose column `x` has these cells, from row 2."""

    def column(*cells, **options):
        rows = "".join(f"A{number}\t{cell}\n" for number, cell in enumerate(cells))
        return read(f"order_id\tx\n{rows}", **options)

    return column


@pytest.fixture
def workbook(tmp_path):
    """The bytes of a workbook with a sheet for each list of rows."""

    def workbook(*sheets, **options):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy", **options}) as book:
            for rows in sheets:
                sheet = book.add_worksheet()
                for number, row in enumerate(rows):
                    for place, cell in enumerate(row):
                        if cell == "#N/A":
                            sheet.write_formula(number, place, "=NA()", None, cell)
                        else:
                            sheet.write(number, place, cell)
        return path.read_bytes()

    return workbook
