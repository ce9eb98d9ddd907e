import io
from datetime import datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.domain.times import parse_time, to_instant
from app.errors import BadInput

ZONE = "Asia/Ho_Chi_Minh"
SPELLINGS = [
    *("2026-12-31 14:05", "2026-12-31T14:05:00", "2026-12-31 14:05:00.000", "2026/12/31 14:05"),
    *("2026-12-31T14:05:00+07:00", "2026-12-31T07:05:00Z", "2026-12-31 04:05:00-03"),
    *("2026-12-31 12:35:00 +0530", "2026-12-31 07:05:00 UTC", "2026-12-31 14:05 GMT+7"),
    *("31/12/2026 14:05", "31.12.2026 14:05:00", "31-12-26 14:05", "31/12/2026 2:05 CH"),
    *("14:05 31/12/2026", "14h05 31/12/2026", "31/12/2026 - 14:05", "31 Dec 2026 14:05"),
    *("31-Dec-26 14:05", "December 31, 2026 2:05 pm", "46387.586805556", "46387,586805556"),
    *("1798700700", "1798700700000"),
]
MOMENT = parse_time("2026-12-31T14:05", ZONE)


def instants(*texts, zone=ZONE):
    return [text and parse_time(text, zone) for text in texts]


@pytest.mark.parametrize("cell", [*SPELLINGS, "12/31/2026 2:05:00 PM"])
def test_a_time_is_read_in_any_usual_spelling(column, cell):
    assert column(cell, "").times("x").to_list() == [MOMENT, None]


def test_spellings_may_be_mixed_in_one_column(column):
    assert set(column(*SPELLINGS).times("x")) == {MOMENT}


def test_the_date_order_is_decided_for_the_whole_file(read):
    table = read("a,b\n03/04/2026,04/13/2026\n")
    assert table.times("a").to_list() == instants("2026-03-04")


def test_an_ambiguous_date_order_is_never_guessed(column):
    with pytest.raises(BadInput, match=r"Row 3, x: '03/04/2026'.*--date-order"):
        column("04/04/2026", "03/04/2026").times("x")
    assert column("03/04/2026", date_order="dmy").times("x").to_list() == instants("2026-04-03")


def test_a_date_order_that_the_file_disproves_is_refused(column):
    with pytest.raises(BadInput, match="can only be dmy"):
        column("13/04/2026", "03/04/2026", date_order="mdy").times("x")


def test_dates_in_both_orders_are_refused(column):
    with pytest.raises(BadInput, match="--date-order"):
        column("13/04/2026", "04/13/2026", "03/04/2026").times("x")


@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_iso_dates_are_never_flipped(column, order):
    assert column("2026-03-04", date_order=order).times("x").to_list() == instants("2026-03-04")


def test_dates_that_a_spreadsheet_half_converted_are_refused(workbook, read):
    rows = [["x"], [datetime(2026, 11, 4)], [datetime(2026, 12, 4)], ["13/04/2026"]]
    with pytest.raises(BadInput, match=r"Row 4.*swapped"):
        read(workbook(rows)).times("x")


@pytest.mark.parametrize(
    "cell",
    [
        "soon",
        "N/A",
        "31/02/2026",
        "2026-12-31 25:00",
        "14:05",
        "0",
        "0000-00-00",
        "1900-01-01",
        "3",
    ],
)
def test_an_unreadable_time_is_an_error_and_never_a_blank(column, cell):
    with pytest.raises(BadInput, match=f"Row 3, x: '{cell}' is not a date or time"):
        column("2026-12-31", cell).times("x")


def test_a_databases_infinity_is_named_with_its_row(read):
    file = io.BytesIO()
    pl.DataFrame({"x": [20_000, 2**31 - 1]}).cast(pl.Date).write_parquet(file)
    with pytest.raises(BadInput, match=r"Row 2, x: .* is not a date"):
        read(file.getvalue()).times("x")


def test_a_clock_change_takes_the_earlier_reading_or_the_next_valid_time(column):
    table = column("2026-11-01 01:30", "2026-03-08 02:30", timezone="America/New_York")
    assert table.times("x").to_list() == instants(
        "2026-11-01T01:30-04:00", "2026-03-08T03:00-04:00"
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2037, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%d %b %Y %I:%M:%S %p"]),
    st.sampled_from([ZONE, "America/Sao_Paulo", "Australia/Lord_Howe"]),
)
def test_a_file_and_a_request_agree_on_every_local_time(column, moments, layout, zone):
    table = column(*(f"{moment:{layout}}" for moment in moments), timezone=zone, date_order="dmy")
    expected = [to_instant(moment.replace(microsecond=0, fold=0), zone) for moment in moments]
    assert table.times("x").to_list() == expected
