import io
import unicodedata
from contextlib import suppress
from itertools import product

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.errors import BadInput, LatecallError, TooLarge
from app.files.options import FileOptions
from app.files.table import Table, read_table

CLEAN = "order_id,district,distance_km\nA1,Quận 1,3.5\nA2,Gò Vấp,12\nA3,,0.8\n"
ROWS = [("A1", "quận 1", 3.5), ("A2", "gò vấp", 12.0), ("A3", None, 0.8)]
OPTIONS = FileOptions("Asia/Ho_Chi_Minh")


def rows_of(table):
    columns = table.identifiers("order_id"), table.categories("district")
    return list(zip(*columns, table.numbers("distance_km"), strict=True))


FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title rows": "Báo cáo giao hàng, tháng 12\nXuất ngày,31/12/2026\n\n" + CLEAN,
    "a title with commas over semicolons": "Orders, all, by day, 2026\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nA2", "\n\n,,\n  \nA2") + ",,\n\n",
    "header case and spaces": CLEAN.replace("order_id", " Order ID ").replace("_km", "-KM"),
    "spaces before quotes": CLEAN.replace(",Quận 1,", ', "Quận 1", '),
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "a totals row": CLEAN + "Tổng cộng,,16.3\n",
    "totals and a signature": CLEAN + "Total:,,16.3\n\nNgười lập biểu\n",
    "a row of units": CLEAN.replace("A1", ",-,(km)\nA1"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "two exports joined": CLEAN.replace("A3", "order_id,district,distance_km\nA3"),
    "a database's NULL": CLEAN.replace("A3,,", "A3,NULL,"),
    "JSON Lines with keys spelt two ways": (
        '{"order_id": "A1", "district": "Quận 1", "distance_km": 3.5}\n\n'
        '{"Distance KM": 12, "order_id": "A2", "district": "Gò Vấp"}\n'
        '{"order_id": "A3", "distance_km": 0.8}\n'
    ),
    "JSON Lines with NaN for blanks": (
        pl.read_csv(CLEAN.encode()).write_ndjson().replace("null", "NaN")
    ),
    "a JSON array": pl.read_csv(CLEAN.encode()).write_json(),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_reads_as_the_clean_file(read, content):
    table = read(content)
    assert sorted(table.names) == ["distance_km", "district", "order_id"]
    assert rows_of(table) == ROWS


def test_parquet_is_known_by_its_content(read):
    file = io.BytesIO()
    types = {"district": pl.Categorical, "distance_km": pl.Float32}
    pl.read_csv(CLEAN.encode()).cast(types).write_parquet(file)
    assert rows_of(read(file.getvalue())) == ROWS


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    table = read('Title\n\norder_id,note\nA1,"two\nlines"\n\nA2,x\n')
    assert [table.row_number(index) for index in range(len(table))] == [4, 6]


def test_a_column_with_no_usable_header_goes_by_its_place(read):
    assert read("order_id,,*\nA1,x,y\n").raw().columns == ["order_id", "column_2", "column_3"]


def test_a_totals_row_is_reported(read):
    assert read(CLEAN + "Total,,16.3\n").notes == [
        "Left out row 5: totals or remarks under the table."
    ]


def test_a_carrier_called_total_is_not_a_totals_row(read):
    assert len(read("carrier,order_id,km\nTotal,A1,3\nOther,A2,4\nTotal,A3,5\n")) == 3


def test_headers_are_renamed_however_they_are_spelt_and_raw_keeps_them(read):
    header = unicodedata.normalize("NFD", "Mã Đơn")
    table = read(f"{header};order_id\n007;x\n", columns={"order_id": "mã đơn"})
    assert table.identifiers("order_id").to_list() == ["007"]
    assert table.raw().to_dicts() == [{header: "007", "order_id": "x"}]


def test_renaming_a_header_that_is_not_there_lists_those_that_are(read):
    with pytest.raises(BadInput, match=r"Ngày đặt.*'district'"):
        read(CLEAN, columns={"ordered_at": "Ngày đặt"})


def test_a_missing_column_is_named_with_the_likely_header(read):
    with pytest.raises(BadInput, match='--column order_id="OrderID"'):
        read("OrderID,x\n1,2\n").identifiers("order_id")


def test_two_core_columns_of_one_name_are_refused_and_others_are_told_apart(read):
    with pytest.raises(BadInput, match="Two columns are called y_true"):
        read("y_true,Y True\n1,0\n")
    assert read("note,Note\na,b\n").names == ["note", "note_2"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A4,Quận 1, Hồ Chí Minh,3", "more cells than the header in row 5"),
        ("A4,Qu", "fewer cells than the header in row 5"),
    ],
)
def test_a_row_that_does_not_fit_the_header_is_named_or_skipped(read, row, cause):
    with pytest.raises(BadInput, match=cause):
        read(CLEAN + row)
    assert rows_of(read(CLEAN + row, skip_bad_rows=True)) == ROWS


def test_a_short_row_is_found_among_cells_with_separators_and_line_breaks(read):
    with pytest.raises(BadInput, match=r"fewer cells than the header in row 4\."):
        read('order_id,note,km\nA1,"a,\nb,",\nA2,,\nA3,"c,d"\nA4,e,1\n')


def test_a_long_file_keeps_its_row_numbers(read):
    rows = "order_id,km\n" + "A,1\n" * 250_000
    with pytest.raises(BadInput, match=r"more cells than the header in row 250002\."):
        read(rows + "B,1,2\nC,1, ,\n")
    with pytest.raises(BadInput, match="Row 250002 has a quotation mark"):
        read(rows + 'B,"1\n')


def test_an_unclosed_quote_does_not_swallow_the_rows_after_it(read):
    with pytest.raises(BadInput, match="Row 3 has a quotation mark"):
        read(CLEAN.replace("Gò", '"Gò'))


def test_inch_marks_are_ordinary_text(read):
    table = read('order_id,item\nA1,12" pizza\nA2,9" pizza\nA3,tea\n')
    assert table.categories("item").to_list() == ['12" pizza', '9" pizza', "tea"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    content = "order_id,city\nA1,São Paulo\n".encode(encoding)
    with pytest.raises(BadInput, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).categories("city").to_list() == ["são paulo"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n\r\n", "empty"),
        (b"order_id,x\n", "no rows"),
        (b"%PDF-1.7", "PDF"),
        (b"<html><table>", "web page"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "damaged"),
        (b'{"a": 1}\n{"a": \n', "Row 2 is not JSON"),
        (b'// orders\n{"a": 1}\n', "Row 1 is not JSON"),
        (b'{"a": 1}\n[1]\n', "Row 2 must be a JSON object"),
        (b'{"a":' * 100_000, "recursion limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_says_what_it_is(read, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"orders\.csv: No such file"):
        read_table(tmp_path / "orders.csv", OPTIONS)


@pytest.mark.parametrize(
    "form", ["clean", "title rows", "empty rows", "a totals row", "a JSON array"]
)
def test_the_row_limit_counts_only_the_tables_rows(read, form):
    assert len(read(FORMS[form], max_rows=3)) == 3
    with pytest.raises(TooLarge, match="over 2 rows"):
        read(FORMS[form], max_rows=2)


def test_a_small_file_cannot_fill_the_memory_with_blanks(read):
    with pytest.raises(TooLarge, match="nearly all its cells are blank"):
        read(",".join(f"c{n}" for n in range(2000)) + "\n1" * 100_000)


def test_records_may_mix_numbers_and_text_and_are_numbered_from_one():
    records = [{"order_id": 1001, "kg": 1.234}, {"order_id": "A2", "kg": "see note"}, {}]
    table = Table.from_records(records, OPTIONS)
    assert table.identifiers("order_id").to_list() == ["1001", "A2", None]
    assert table.numbers("kg").to_list() == [1.234, None, None]
    assert "(row 2)" in table.notes[0]


PIECES = [*',;\t\n\n\r"{}[]:. x\0é', "y_true", "1", "8.000", "03/04/2026", "2026-01-31", "Total"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_or_refused_with_a_message(read, text):
    getters = ("numbers", "times", "labels", "identifiers", "probabilities", "categories")
    with suppress(LatecallError):
        table = read(text)
        for getter, name in product(getters, table.names):
            with suppress(LatecallError):
                assert len(getattr(table, getter)(name)) == len(table)
