"""Each case adds one column to a simulated history, and sees how it is read."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from app.demo.simulation import FIELDS, simulate
from app.domain.times import DAY, HOUR, MINUTE
from app.errors import BadInput
from app.ml.reading.event_columns import events_in_columns
from app.ml.reading.histories import read_orders

ORDERED, PROMISED, DELIVERED = pl.col("ordered_at"), pl.col("promised_at"), pl.col("delivered_at")
ROW, LUCK = pl.int_range(pl.len()), pl.col("luck")
LATE = (DELIVERED > PROMISED).fill_null(True)
TAKEN = pl.col("arrival") - ORDERED


def time(instant):
    return instant.cast(pl.Int64).cast(pl.Datetime("us", "UTC"))


def pick(*values):
    return pl.lit(pl.Series(values)).gather((LUCK * len(values)).cast(pl.Int64))


def whole(start, count):
    return (start + LUCK * count).cast(pl.Int64)


@pytest.fixture(scope="module")
def orders():
    orders = simulate(date(2025, 3, 1), 8).drop("rescued_at")
    return orders.with_columns(
        luck=np.random.default_rng(0).random(orders.height),
        arrival=DELIVERED,
        delivered_at=pl.when(ROW % 100 > 0).then(DELIVERED),
    )


@pytest.fixture
def file_with(orders):
    def file_with(name, values):
        frame = orders.with_columns(values.alias(name)).drop("luck", "arrival")
        return frame.with_columns(map(time, (ORDERED, PROMISED, DELIVERED)))

    return file_with


@pytest.fixture
def history_with(file_with, history_of):
    return lambda name, values, **choices: history_of(file_with(name, values), **choices)


KEPT = {
    "postcode": (whole(1000, 90_000), "category", 5),
    "area_ref": (whole(100, 900).cast(pl.String).str.zfill(4), "category", 4),
    "seller_id": (whole(1, 200), "category", 0),
    "ma_kho": (whole(1, 9), "category", 0),
    "ward": (pick("1", "2", "3", "4", "Bến Nghé"), "category", 0),
    "fragile": (LUCK < 0.2, "category", 0),
    "coupon": (pl.when(LUCK < 0.2).then(pl.lit("TET")), "category", 0),
    "payment": (pick("cash on delivery at door", "card paid in the app"), "category", 0),
    "customer_status": (pick("gold", "new"), "category", 0),
    "goods_shipped": (pick("bolts", "engines", "tyres"), "category", 0),
    "dispatched_from": (pick("north", "south", "east"), "category", 0),
    "item_count": (whole(1, 5), "number", 0),
    "hour": (whole(0, 24).cast(pl.String).str.zfill(2), "number", 0),
    "cod_amount": (whole(10_000, 5_000_000), "number", 0),
    "volume": (
        pl.when(ROW % 7 == 0).then(pl.lit("see note")).otherwise(LUCK.cast(pl.String)),
        "number",
        0,
    ),
    "seller_rating": (LUCK * 5, "number", 0),
    "hub_late_rate": (LUCK, "number", 0),
    "queue_length": (LATE + LUCK * 1.5, "number", 0),
    "estimated_minutes": (TAKEN / MINUTE + LUCK * 10, "number", 0),
    "promised_minutes": ((PROMISED - ORDERED) // MINUTE, "number", 0),
    "slot_start": (time(PROMISED - whole(20, 20) * MINUTE), "time", 0),
    "from": (time((ORDERED // HOUR + 1) * HOUR), "time", 0),
    "last_delivered_at": (time(ORDERED - (2 + LUCK * 30) * DAY), "time", 0),
}
LEFT_OUT = {
    "tracking": (pl.format("VN{}", ROW * 7919), "identifier"),
    "stt": (ROW + 1, "identifier"),
    "what": (pl.format("please ring bell {} twice", ROW), "free text"),
    "ghi_chú": (pick("gọi trước", "dễ vỡ"), "free text"),
    "clock": (time(ORDERED).dt.to_string("%H:%M"), "times without a date"),
    "country": (pl.lit("VN"), "same for every order"),
    "spare": (pl.lit(None), "empty"),
    "sđt": (whole(900_000_000, 1000), "contact details"),
    "recipientName": (pick("A", "B"), "contact details"),
    "reach": (pl.format("0{}", whole(900_000_000, 50)), "contact details"),
    "a": (TAKEN // MINUTE, "the time that delivery took"),
    "b": (TAKEN / HOUR * 3.7, "the time that delivery took"),
    "c": ((pl.col("arrival") - PROMISED) / HOUR, "the delay"),
    "d": (pl.when(LATE).then(pl.lit("red")).otherwise(pl.lit("green")), "which orders were late"),
    "e": (pl.when(LATE & (LUCK < 0.3)).then(pick("rain", "flat tyre")), "only for late orders"),
    "f": ((LATE & (LUCK < 0.3)) * 20_000, "except on late orders"),
    "g": (pl.when(DELIVERED.is_not_null() & (LUCK < 0.8)).then(whole(1, 5)), "until an order is"),
    "h": (
        pl.when(DELIVERED.is_null()).then(pl.lit("out")).otherwise(pick("in", "box")),
        "were delivered",
    ),
    "i": (time(pl.col("arrival")), "the time of delivery"),
    "j": (pl.when(LATE | (LUCK < 0.5)).then(ROW % 17), "blank only for orders that were on"),
    "k": (pl.when(~LATE & (LUCK < 0.5)).then(ROW % 17), "filled in only for orders that were on"),
    "debug": (pl.when(ROW == 7).then(1), "too few orders have it: 1"),
    "reviewed_at": (time(pl.col("arrival") + LUCK * DAY), "fall after checkout"),
    "last_scan_at": (time(ORDERED + LUCK * TAKEN), "fall after checkout"),
    "shipped": (pick("yes", "no", "partly"), "by its name"),
    "order_shipped": (pick("yes", "no"), "by its name"),
    "delivered_by": (pick("van", "bike", "partner"), "by its name"),
    "transit_minutes": (TAKEN / MINUTE - LUCK * 20, "the time that delivery took"),
    "review_score": (whole(1, 5), "by its name"),
    "trạng_thái": (pick("a", "b"), "by its name"),
}


@pytest.mark.parametrize("name", KEPT)
def test_a_column_known_at_checkout_is_kept_as_its_kind(history_with, name):
    values, kind, digits = KEPT[name]
    *usual, field = history_with(name, values).fields
    assert (field.name, field.kind, field.digits) == (name, kind, digits)
    assert usual == FIELDS


@pytest.mark.parametrize("name", LEFT_OUT)
def test_any_other_column_is_left_out_with_the_reason(history_with, name):
    values, why = LEFT_OUT[name]
    history = history_with(name, values)
    report = history.columns[-1]
    assert why in report.why
    assert (report.read_as, history.fields) == (None, FIELDS)
    assert report.name not in history.frame.columns
    assert history.events.is_empty()


@pytest.mark.parametrize(
    ("name", "values", "event"),
    [
        ("picked_up_at", ORDERED + 5 * MINUTE, "picked_up"),
        ("Hub Scan Time", ORDERED + LUCK * TAKEN / 2, "hub_scan"),
        ("packedAt", ORDERED + LUCK * 20 * MINUTE, "packed"),
        ("failed_at", pl.when(LATE & (LUCK < 0.05)).then(ORDERED + TAKEN / 2), "failed"),
    ],
)
@pytest.mark.parametrize("like", [None, {field.name: 1 for field in FIELDS}], ids=["", "like"])
def test_a_time_after_checkout_is_an_event(orders, history_with, name, values, event, like):
    history = history_with(name, time(values), like=like)
    expected = orders.select("order_id", event=pl.lit(event), at=values.cast(pl.Int64))
    assert history.events.equals(expected.drop_nulls())
    assert (history.columns[-1].read_as, history.fields) == ("event", FIELDS)


def test_a_replay_finds_the_events_that_training_finds(file_with, opened, history_of):
    file = file_with("picked_up_at", time(ORDERED + LUCK * TAKEN / 2))
    file = pl.concat([file.head(3), file])
    table, options = opened(file)
    orders = read_orders(table, FIELDS, options, date_promises=False, needs_promise=True)
    events = events_in_columns(table, orders)
    assert events.height == orders.frame.height
    assert events.equals(history_of(file).events)
    assert history_of(file, drop=["picked_up_at"]).events.is_empty()


def test_numbers_that_may_be_codes_point_to_the_option_that_makes_them_a_category(history_with):
    assert '--category "place"' in history_with("Place", whole(100, 40)).columns[-1].why
    assert history_with("Place", whole(100, 40), categories=["Place"]).fields[-1].kind == "category"
    with pytest.raises(BadInput, match="no column 'plaec'"):
        history_with("Place", whole(100, 40), categories=["plaec"])


@pytest.mark.parametrize("name", ["status", "ghi_chú", "street"])
def test_category_overrules_a_name_but_not_the_values(history_with, name):
    assert history_with(name, pick("a", "b"), categories=[name]).fields[-1].name == name
    for values in (LATE, pl.format("0{}", whole(900_000_000, 50))):
        assert history_with(name, values, categories=[name]).fields == FIELDS


def test_categories_that_differ_only_in_punctuation_are_pointed_out(history_with):
    assert "'hn' and 'hn.'" in history_with("province", pick("HN", "HN.", "SG")).notes[0]


def test_like_keeps_only_checkouts_fields_and_overrules_a_name_but_not_evidence(history_with):
    like = {"Distance KM": 1, "status": "new"}
    harmless = history_with("status", pick("a", "b"), like=like)
    assert [field.name for field in harmless.fields] == ["distance_km", "status"]
    telling = history_with("status", LATE, like=like)
    assert [field.name for field in telling.fields] == ["distance_km"]


def test_drop_leaves_a_column_out_and_a_misspelt_one_is_refused(history_with):
    assert history_with("Gift Wrap", LUCK, drop=["gift wrap"]).fields == FIELDS
    with pytest.raises(BadInput, match="no column 'gift'"):
        history_with("Gift Wrap", LUCK, drop=["gift"])
