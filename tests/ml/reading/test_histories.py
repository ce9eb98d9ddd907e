import pytest

from app.domain.text import order_id
from app.domain.times import DAY, HOUR, MINUTE, now, parse_deadline, parse_time
from app.errors import BadInput
from app.files.export import write_table
from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.data.schema import CORE, Field
from app.ml.reading.histories import read_history, read_orders

ZONE = "Asia/Ho_Chi_Minh"
HEADER = "order_id,ordered_at,promised_at,delivered_at,km\n"
ORDERS = (
    HEADER
    + "A2,2025-03-02 09:00,2025-03-03,2025-03-04 08:00,2.5\n"
    + "A1,2025-03-01 09:00,2025-03-02,2025-03-02 18:00,1.5\n"
    + "A3,2025-03-02 10:00,2025-03-03,,3.5\n"
    + "A4,2025-03-03 10:00,2025-03-05,,4.5\n"
)
KM = Field(name="km", kind="number")


def test_orders_come_oldest_first_and_are_pending_by_the_files_own_watermark(opened):
    history = read_history(*opened(ORDERS))
    assert history.frame["order_id"].to_list() == ["A1", "A2", "A3", "A4"]
    assert history.watermark == parse_time("2025-03-04T08:00", ZONE)
    assert history.is_late().to_list() == [False, True, True, None]
    assert [column.name for column in history.columns] == HEADER.strip().split(",")


def test_as_of_moves_the_watermark(opened):
    history = read_history(*opened(ORDERS, as_of=parse_time("2025-04-01", ZONE)))
    assert history.is_late().to_list() == [False, True, True, True]


@pytest.mark.parametrize("midnight", [" 00:00:00", "T00:00:00Z", "T00:00+07:00"])
def test_promises_that_are_all_midnights_are_dates(opened, midnight):
    text = ORDERS
    for day in ("03-02,", "03-03,", "03-05,"):
        text = text.replace(day, day.replace(",", f"{midnight},"))
    history = read_history(*opened(text))
    assert history.date_promises
    assert history.frame.equals(read_history(*opened(ORDERS)).frame)


def test_among_timed_promises_a_midnight_is_a_time_and_a_date_is_its_whole_day(opened):
    text = ORDERS.replace("03-02,", "03-02 00:00,").replace("03-05,", "03-05 12:00,")
    history = read_history(*opened(text))
    assert not history.date_promises
    assert history.frame["promised_at"].head(2).to_list() == [
        parse_time("2025-03-02", ZONE),
        parse_deadline("2025-03-03", ZONE),
    ]
    assert "at midnight" in history.notes[0]


def test_one_timed_promise_does_not_undo_a_column_of_dates(opened):
    rows = [
        f"A{n},2025-03-01 09:00,2025-03-02 {n // 30:02}:00,2025-03-02 18:00,1" for n in range(31)
    ]
    history = read_history(*opened(HEADER + "\n".join(rows)))
    assert history.is_late().to_list() == [False] * 30 + [True]
    assert "read as dates" in history.notes[0]


def test_a_delivery_date_may_be_the_day_of_the_order_and_of_the_promise(opened):
    history = read_history(*opened(HEADER + "A1,2025-03-01 09:00,2025-03-01,2025-03-01,1\n"))
    assert history.is_late().to_list() == [False]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B,2025-03-02 09:00,2025-03-03,lost?,1", "delivered_at: 'lost\\?' is not a date"),
        ("B,,2025-03-03,,1", "ordered_at: a blank cell"),
        ("B,2025-03-02 09:00,,,1", "promised_at: a blank cell"),
        (",2025-03-02 09:00,2025-03-03,,1", "order_id: a blank cell"),
        ("B,2025-03-02 09:00,2025-03-01,,1", "promised_at: .* is before the order"),
        ("B,2025-03-02 09:00,2025-03-03,2025-03-02 08:00,1", "delivered_at: .* before the order"),
        ("B,2025-03-02 09:00,2025-03-03,2152-03-02 08:00,1", "delivered_at: .* ahead of the clock"),
        ("B,2025-03-02 09:00,2025-03-02 12:00,2025-03-02,1", "delivered_at: .* no time of day"),
    ],
)
def test_a_bad_row_stops_the_reading_unless_it_is_skipped_and_counted(opened, row, cause):
    with pytest.raises(BadInput, match=f"Row 6, {cause}.*--skip-bad-rows"):
        read_history(*opened(ORDERS + row))
    history = read_history(*opened(ORDERS + row, skip_bad_rows=True))
    clean = read_history(*opened(ORDERS))
    assert (history.frame.rows(), history.watermark) == (clean.frame.rows(), clean.watermark)
    assert history.notes[0].startswith("Skipped 1 of 5 rows. Row 6")


def test_rows_of_one_order_must_agree_on_the_core_columns(history_of):
    again = ORDERS.splitlines()[1]
    assert history_of(ORDERS + again).frame.equals(history_of(ORDERS).frame)
    with pytest.raises(BadInput, match=r"Row 2, order_id: 'A2'.*different delivered_at.*row 6"):
        history_of(ORDERS + again.replace("08:00", "09:00"))


def items(orders, *, differing):
    """Two rows an order. The first `differing` orders have another km in their second row."""
    rows = (
        f"A{n},2025-03-01 09:00,2025-03-02,2025-03-02 18:00,{n % 9 + item * (n < differing)}.5\n"
        for n in range(orders)
        for item in range(2)
    )
    return HEADER + "".join(rows)


def test_a_column_that_differs_between_an_orders_items_is_left_out_and_reported(history_of):
    history = history_of(items(200, differing=80))
    assert (history.frame.height, history.fields) == (200, [])
    assert "differs between the rows of 80 orders" in history.columns[-1].why


def test_a_column_that_differs_in_a_few_orders_takes_their_first_row(history_of, opened):
    history = history_of(items(200, differing=2))
    assert history.frame["km"].head(3).to_list() == [0.5, 1.5, 2.5]
    assert "the first is used. Orders: km (2)" in history.notes[-1]
    table, options = opened(items(200, differing=2))
    to_score = read_orders(table, [KM], options, date_promises=True, needs_promise=True)
    assert to_score.frame["km"].equals(history.frame["km"])


DURATIONS = (
    "ordered_at,promised_at,delivered_at\n"
    "2025-03-01 09:00,30,32.5\n2025-03-01 09:00,45,45\n2025-03-09 10:00,20,\n"
)


@pytest.mark.parametrize(("unit", "length"), [("minutes", MINUTE), ("hours", HOUR), ("days", DAY)])
def test_promises_and_deliveries_may_be_durations(history_of, unit, length):
    history = history_of(DURATIONS, durations=unit)
    start = parse_time("2025-03-01T09:00", ZONE)
    assert history.frame.select(CORE[2:4]).row(0) == (start + 30 * length, start + 32.5 * length)
    assert history.is_late().to_list()[:2] == [True, False]
    assert history.frame["delivered_at"][2] is None


def test_durations_are_never_guessed_and_the_error_names_the_option(history_of):
    with pytest.raises(BadInput, match=r"Row 2, promised_at: '30'.*--durations"):
        history_of(DURATIONS)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("lost", "not a number of hours"), ("-1", "not a number of hours"), ("1e30", "ten years")],
)
def test_an_unreadable_duration_is_a_bad_row(history_of, cell, cause):
    with pytest.raises(BadInput, match=f"Row 2, delivered_at: '{cell}' .*{cause}"):
        history_of(DURATIONS.replace("32.5", cell), durations="hours")


def test_made_up_ids_are_the_same_in_a_later_export_and_are_no_live_orders(history_of):
    ids = history_of(DURATIONS, durations="minutes").frame["order_id"].to_list()
    later = DURATIONS.replace(",20,", ",20,25") + "2025-03-10 10:00,20,\n"
    assert history_of(later, durations="minutes").frame["order_id"].to_list()[:3] == ids
    assert len(set(ids)) == 3
    assert not set(ids) & set(map(order_id, ids))


def test_an_orders_own_prices_are_kept_and_are_no_fields(history_of, opened):
    text = ORDERS.replace("km\n", "cost_fn\n").replace("4.5", "")
    history = history_of(text)
    assert history.frame["cost_fn"].to_list() == [1.5, 2.5, 3.5, None]
    assert (history.fields, history.columns[-1].read_as) == ([], "price")
    with pytest.raises(BadInput, match=r"Row 2, cost_fn: '-2\.5' is not a price"):
        history_of(text.replace("2.5", "-2.5"))
    # A model of the first release may have a field of that name.
    table, options = opened(text.replace("2.5", "-2.5"))
    field = Field(name="cost_fn", kind="number")
    orders = read_orders(table, [field], options, date_promises=True, needs_promise=True)
    assert orders.frame["cost_fn"][0] == -2.5


def test_columns_with_the_same_word_for_unknown_share_one_note(history_of):
    rows = "a,b,c,d,e,is_late\n?,1.5,?,2,?,1\n1.5,?,1,?,1,0\n2,2,2,1.5,2,0\n"
    assert history_of(rows).notes == [
        "a, b, c and 2 more columns: 5 read as unknown for not being a number, such as '?' "
        "(row 2 of a)."
    ]


def test_a_file_with_only_fields_and_is_late_is_a_history(opened):
    history = read_history(*opened("km,is_late\n1.5,có\n1.5,có\n2.5,không\n3.5,\n"))
    assert history.is_late().to_list() == [True, True, False, None]
    assert (history.fields, history.has_durations, history.watermark) == ([KM], False, None)
    assert set(CORE) < set(history.frame.columns)


def test_the_times_win_over_is_late(opened):
    text = ORDERS.replace("km\n", "km,is_late\n").replace(".5\n", ".5,0\n")
    history = read_history(*opened(text))
    assert history.is_late().to_list() == [False, True, True, None]
    assert (history.columns[-1].read_as, history.fields) == (None, [KM])


def test_a_file_with_no_outcome_says_what_a_history_needs(opened):
    with pytest.raises(BadInput, match=r"no column delivered_at.*or else is_late"):
        read_history(*opened(ORDERS.replace("delivered_at", "done")))


def test_a_vietnamese_export_saved_by_excel_reads_as_the_clean_file(opened):
    text = (
        "\ufeffBÁO CÁO GIAO HÀNG;;;;;;;\r\n;;;;;;;\r\n"
        "Mã đơn;Ngày đặt;Hẹn giao;Ngày giao;Số km;Tiền hàng;SĐT;Trạng thái\r\n"
        "A1;30/12/2025 14:05;31/12/2025;31/12/2025 09:00;3,5;1.250.000;0901234567;Đã giao\r\n"
        "A2;01/12/2025 08:00;02/12/2025;;12;85.000;0907654321;Đã hủy\r\n"
        "Tổng cộng;;;;15,5;1.335.000;;\r\n"
    )
    columns = dict(zip(CORE, ["Mã đơn", "Ngày đặt", "Hẹn giao", "Ngày giao"], strict=False))
    history = read_history(*opened(text, columns=columns))
    assert history.frame["ordered_at"][0] == parse_time("2025-12-01T08:00", ZONE)
    assert history.frame.drop(CORE).to_dicts() == [
        {"số_km": 12, "tiền_hàng": 85_000},
        {"số_km": 3.5, "tiền_hàng": 1_250_000},
    ]
    assert "With no cancelled_at they count as late" in history.notes[-1]


def test_orders_to_score_stay_in_file_order_and_take_the_models_kinds(opened):
    fields = [Field(name="postcode", kind="category", digits=5), KM]
    text = "km,postcode,promised_at\n2.5,4106,2150-01-02 00:00\nx,,?\n,70000,2150-01-01 12:00\n"
    table, options = opened(text, skip_bad_rows=True)
    started = now()
    orders = read_orders(table, fields, options, date_promises=True, needs_promise=True)
    assert orders.frame.select("_index", "postcode", "km").rows() == [
        (0, "04106", 2.5),
        (2, "70000", None),
    ]
    assert orders.frame["promised_at"][0] == parse_deadline("2150-01-02", ZONE)
    assert orders.frame["ordered_at"].min() >= started
    assert orders.watermark is None


def test_orders_to_score_must_have_the_models_fields(opened):
    table, options = opened("kms,order_id\n1,A1\n")
    with pytest.raises(BadInput, match="no column promised_at, km"):
        read_orders(table, [KM], options, date_promises=False, needs_promise=True)


def test_orders_with_outcomes_are_judged_as_in_a_history(opened):
    table, options = opened(ORDERS + ORDERS.splitlines()[1])
    orders = read_orders(table, [KM], options, date_promises=True, needs_promise=True)
    assert orders.is_late().to_list() == [True, False, True, None]


def test_the_public_marketplace_history_reads_the_same_from_parquet_and_csv(shared_data, tmp_path):
    options = FileOptions("America/Sao_Paulo")
    table = read_table(shared_data / "olist.parquet", options)
    history = read_history(table, options)
    assert (history.frame.height, history.is_late().sum(), len(history.fields)) == (
        85_539,
        7_509,
        13,
    )
    write_table(table.raw(), tmp_path / "copy.csv", "csv", options.timezone)
    assert read_history(read_table(tmp_path / "copy.csv", options), options).frame.equals(
        history.frame
    )
