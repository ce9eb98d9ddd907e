import csv
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.errors import BadInput, TooLarge
from app.files.export import MEDIA_TYPES, format_of, write_table
from app.files.options import FileOptions
from app.files.table import read_table

ZONE = "America/New_York"
RISKY = ["=1+1", "+84901234567", "-x", "@SUM(A1)", "{=1+1}", "'=1", "'007", 'Quận "1",\n;\tx']


@pytest.fixture
def written(tmp_path):
    def written(frame, format):
        path = tmp_path / f"out.{format}"
        write_table(frame, path, format, ZONE)
        return path

    return written


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_an_export_reads_back_to_the_same_values(written, format):
    # The clock shows 01:30 at both of these.
    twice = [datetime(2026, 11, 1, hour, 30, 0, 250_000, tzinfo=UTC) for hour in (5, 6)]
    frame = pl.DataFrame(
        {
            "order_id": RISKY,
            "=phone": ["0901234567"] * 7 + [None],
            "at": [*twice, None, twice[0]] * 2,
            "kg": [1.234, -2.345] * 4,
            "long": [2**60 + 1] * 8,
            "late": [True, False, None, True] * 2,
        }
    )
    table = read_table(written(frame, format), FileOptions(ZONE))
    assert table.identifiers("order_id").to_list() == RISKY
    assert table.identifiers("=phone").equals(frame["=phone"])
    assert table.times("at").equals(frame["at"].dt.epoch("us"))
    assert table.numbers("kg").equals(frame["kg"])
    assert table.identifiers("long")[0] == str(2**60 + 1)
    assert table.labels("late").equals(frame["late"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.text("=+-@'\",;\t\n 01.ậx", max_size=6), st.floats(-1e9, 1e9)),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(["csv", "tsv", "jsonl"]),
)
def test_any_text_and_number_survive_an_export(written, rows, format):
    frame = pl.DataFrame(rows, schema=["order_id", "amount"], orient="row")
    table = read_table(written(frame, format), FileOptions(ZONE))
    assert table.text("order_id").to_list() == [text.strip() or None for text, _ in rows]
    assert table.numbers("amount").to_list() == [amount for _, amount in rows]


def test_csv_opens_in_excel_with_accents_local_times_and_no_formulas(written):
    cells = {
        "=note": "=1+1",
        "phone": "0901234567",
        "postcode": "04106",
        "change": -5,
        "as_text": "-5",
        "at": datetime(2026, 7, 1, 16, tzinfo=UTC),
    }
    text = written(pl.DataFrame([cells]), "csv").read_text("utf-8")
    assert list(csv.reader(text.splitlines())) == [
        ["\ufeff'=note", "phone", "postcode", "change", "as_text", "at"],
        ["'=1+1", "'0901234567", "04106", "-5", "-5", "2026-07-01 12:00:00"],
    ]


def test_a_workbook_has_numbers_and_no_formulas(written):
    with zipfile.ZipFile(written(pl.DataFrame({"=a": RISKY, "n": -5}), "xlsx")) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"<v>-5</v>" in sheet


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("share", [16 / 77, 1.0], "0.0%"),
        ("ratio", [16 / 77, 1.0], "0.00##"),
        ("dong", [17_726_000.0, 0.0], "#,##0"),
        ("dollars", [17_726.5, 0.25], "#,##0.00"),
    ],
)
def test_a_workbook_shows_figures_readably_and_keeps_their_full_values(
    tmp_path, name, values, shown
):
    path = tmp_path / "out.xlsx"
    write_table(pl.DataFrame({name: values}), path, "xlsx", ZONE, shares=["share"])
    with zipfile.ZipFile(path) as archive:
        styles = archive.read("xl/styles.xml").decode()
    built_in = {"#,##0": 3, "#,##0.00": 4}
    assert f'formatCode="{shown}"' in styles or f'<xf numFmtId="{built_in[shown]}"' in styles
    assert read_table(path, FileOptions(ZONE)).numbers(name).to_list() == values


def test_the_end_of_a_day_stays_in_that_day_in_a_workbook(written):
    frame = pl.DataFrame({"at": [datetime(2026, 7, 1, 23, 59, 59, 999_999)]})
    table = read_table(written(frame, "xlsx"), FileOptions(ZONE))
    assert table.raw()["at"][0] == datetime(2026, 7, 1, 23, 59, 59, 999_000)


def test_more_rows_than_excel_holds_are_refused(written):
    with pytest.raises(TooLarge, match="1,048,575 rows"):
        written(pl.select(n=pl.int_range(1_048_576)), "xlsx")


def test_a_failed_export_leaves_the_old_file_and_nothing_else(written, tmp_path):
    path = written(pl.DataFrame({"n": [1]}), "csv")
    before = path.read_bytes()
    with pytest.raises(pl.exceptions.PolarsError):
        written(pl.DataFrame({"n": [[1, 2]]}), "csv")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"Cannot write .*nowhere"):
        write_table(pl.DataFrame({"n": [1]}), tmp_path / "nowhere" / "out.csv", "csv", ZONE)


def test_the_format_goes_by_the_files_ending():
    assert format_of(Path("Scores.XLSX")) == "xlsx"
    with pytest.raises(BadInput, match=r"\.csv"):
        format_of(Path("scores.doc"))
