import pytest

from app.domain.times import parse_time
from app.errors import BadInput
from app.files.outcomes import read_outcomes

NOON = parse_time("2025-03-04T12:00+07:00", "UTC")
DELIVERED = "order_id,delivered_at\nA1,2025-03-04 12:00\n"


def test_an_order_is_delivered_cancelled_or_still_out(read):
    table = read(
        "order_id,delivered_at,cancelled_at\nA1,2025-03-04 12:00,\nA2,,2025-03-04 12:00\nA3,,"
    )
    assert read_outcomes(table).rows() == [
        ("A1", NOON, None),
        ("A2", None, NOON),
        ("A3", None, None),
    ]


def test_either_time_column_is_enough_but_one_is_needed(read):
    assert read_outcomes(read(DELIVERED.replace("delivered", "cancelled"))).rows() == [
        ("A1", None, NOON)
    ]
    with pytest.raises(BadInput, match="delivered_at or cancelled_at"):
        read_outcomes(read("order_id,status\nA1,done\n"))


def test_an_exact_repeat_counts_once(read):
    assert read_outcomes(read(DELIVERED + "A1,2025-03-04T05:00Z\n")).rows() == [("A1", NOON, None)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A1,2025-03-05 12:00", "Row 2, order_id: 'A1' comes more than once.*row 3"),
        ("A2,yesterday", "Row 3, delivered_at: 'yesterday' is not a date"),
        ("A2,2190-01-01 12:00", "Row 3, delivered_at: .* ahead of the clock"),
        (",2025-03-04 12:00", "Row 3, order_id: a blank cell"),
    ],
)
def test_a_bad_outcome_is_named_or_skipped(read, row, cause):
    content = f"{DELIVERED}{row}\nA9,\n"
    with pytest.raises(BadInput, match=cause):
        read_outcomes(read(content))
    table = read(content, skip_bad_rows=True)
    assert set(read_outcomes(table)["order_id"]) - {"A1"} == {"A9"}
    assert table.notes[0].startswith("Skipped")
