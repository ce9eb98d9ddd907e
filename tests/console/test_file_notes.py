import pytest

from app.console.formats import Formats
from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.data.schema import Field
from app.ml.reading.histories import read_orders

ZONE = "Asia/Ho_Chi_Minh"
HEADER = "order_id;ordered_at;promised_at;delivered_at;km"
TIMES = "2026-05-04 10:00;2026-05-04 12:00;2026-05-04 11:00"
ROWS = [f"A{n};{TIMES};{n}" for n in range(40)]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([HEADER, *ROWS[:9], HEADER, *ROWS[9:]], "Đã bỏ dòng 11: tiêu đề lặp lại."),
        ([HEADER, *ROWS, "Tổng cộng;;;;780"], "Đã bỏ dòng 42: dòng tổng"),
        ([f"{HEADER};km", *(f"{row};1" for row in ROWS)], "Có hai cột tên là km"),
        (
            [HEADER, *ROWS, f"B;{TIMES};see note"],
            "km: 1 ô được coi là không rõ vì không phải là số",
        ),
        ([HEADER, *(row.rpartition(";")[0] for row in ROWS[:9]), *ROWS[9:]], "và 4 dòng khác"),
        ([HEADER, *ROWS, "B;soon;2026-05-04 12:00;;1", f"C;{TIMES};1"], "Đã bỏ qua 1 trên 42 dòng"),
        ([HEADER, *(row.replace(" 10:00", "") for row in ROWS)], "không biết giờ đặt hàng"),
    ],
)
def test_the_notes_on_a_real_file_are_translated(tmp_path, lines, said):
    (tmp_path / "orders.csv").write_text("\n".join(lines), "utf-8")
    options = FileOptions(timezone=ZONE, skip_bad_rows=True)
    table = read_table(tmp_path / "orders.csv", options)
    fields = [Field(name="km", kind="number")]
    read_orders(table, fields, options, date_promises=False, needs_promise=True)
    [note] = table.notes
    assert said in Formats("vi", ZONE, "VND").file_note(note)
    assert Formats("en", ZONE, "VND").file_note(note) == note
