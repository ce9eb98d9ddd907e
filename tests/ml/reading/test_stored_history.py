import orjson
import polars as pl
import pytest

from app.domain.times import HOUR, parse_time
from app.ml.data.schema import CORE, Field
from app.ml.reading.stored_history import history_from_stored
from app.ml.reading.stored_json import StoredFields, stored_fields

ZONE = "Asia/Ho_Chi_Minh"
START = parse_time("2025-03-01", ZONE)
KM = Field(name="km", kind="number")


def as_json(orders):
    return pl.Series([orjson.dumps(order).decode() for order in orders])


def stored(orders, known=(), **wishes):
    """The orders are given newest first."""
    placed = START - pl.int_range(len(orders)) * HOUR
    core = pl.select(
        order_id=placed.cast(pl.String),
        ordered_at=placed,
        promised_at=placed + HOUR,
        delivered_at=placed + 1,
        cancelled_at=pl.lit(None, pl.Int64),
        _known_through=pl.lit(START, pl.Int64),
    )
    return history_from_stored(
        core, as_json(orders), ZONE, watermark=None, date_promises=False, known=known, **wishes
    )


def reasons(history):
    return {column.name: column.why for column in history.columns}


def test_stored_fields_are_found_under_any_spelling_and_are_null_if_unreadable():
    fields = [KM, Field(name="zip", kind="category", digits=5), Field(name="slot", kind="time")]
    orders = [
        {"km": 1.234, "zip": 4106, "slot": "2025-03-01T09:00:00+07:00"},
        {"KM": "2.5", "zip": "04106", "slot": "2025-03-01 09:00", "other": True},
        {"km": True, "zip": 4106.0, "slot": "03/04/2025"},
        {},
    ]
    slot = START + 9 * HOUR
    assert stored_fields(as_json([{"km": 1}] * 30_000 + orders), fields, ZONE).tail(4).rows() == [
        (1.234, "04106", slot),
        (2.5, "04106", slot),
        (None, "04106", None),
        (None, None, None),
    ]


def test_no_stored_orders_give_empty_columns_of_the_right_type():
    assert stored_fields(pl.Series([], dtype=pl.String), [KM], ZONE).schema == {"km": pl.Float64}


def test_known_fields_keep_their_kind_and_new_ones_are_typed_as_in_a_file():
    lane = Field(name="lane", kind="category", digits=2)
    orders = [
        {"lane": 7, "Rain MM": 1.234, "order_id": "x", "phone": "0901234567", "cost_fn": 1},
        {"lane": "07", "rain_mm": "2.345", "phone": "0901234568", "cost_fn": 2},
        {"rain_mm": None, "phone": None, "cost_fn": 3},
    ]
    history = stored(orders, [lane])
    assert history.fields == [lane, Field(name="rain_mm", kind="number")]
    assert history.frame.drop(*CORE, "_known_through").rows() == [
        (None, None),
        ("07", 2.345),
        ("07", 1.234),
    ]


def test_a_known_number_becomes_a_category_if_the_user_says_so():
    orders = [{"km": n % 3} for n in range(30)]
    assert stored(orders, [KM], categories=["KM"]).fields == [Field(name="km", kind="category")]


@pytest.mark.parametrize(
    ("carriers", "why"),
    [
        ([7], "too few orders have it: 1"),
        (range(0, 400, 2), "only 50 of the last 100"),
        (range(100, 400), "only 0 of the last 100"),
    ],
    ids=["a stray", "sometimes sent", "no longer sent"],
)
def test_a_field_that_checkout_often_omits_is_no_feature(carriers, why):
    orders = [{"km": n % 7 / 2} | ({"debug": n % 3} if n in carriers else {}) for n in range(400)]
    history = stored(orders)
    assert history.fields == [KM]
    assert why in reasons(history)["debug"]


def test_a_field_that_checkout_has_begun_to_send_is_a_feature():
    orders = [{"km": n % 7 / 2} if n < 100 else {} for n in range(400)]
    assert stored(orders).fields == [KM]


def test_thousands_of_rare_fields_become_no_columns():
    orders = [{"km": n % 7 / 2, f"qty_sku{n % 5000}": 1} for n in range(20_000)]
    history = stored(orders)
    assert history.fields == [KM]
    assert len(history.columns) < 30
    assert history.notes[0].startswith("4,980 more fields")
    fields = StoredFields(as_json(orders))
    assert fields.common() == ["km"]
    assert fields.others_as_json(["km"])[5017] == '{"qty_sku17":1}'
