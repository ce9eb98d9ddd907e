from datetime import date

import polars as pl

from app.demo.simulation import TIMEZONE
from app.domain.labels import from_header
from app.domain.reasons import Reason
from app.domain.times import HOUR, MINUTE, day_start

NOON = day_start(date(2026, 3, 30), TIMEZONE) + 12 * HOUR
ORDINARY = {
    "ordered_at": NOON,
    "promised_at": NOON + 85 * MINUTE,
    "hub": "thủ đức",
    "district": "quận 8",
    "service": "standard",
    "distance_km": 6.0,
    "rain_mm": 0.0,
    "weight_kg": 1.3,
    "order_value": 240_000,
}


def reasons(scorer, snapshot=None, **changes):
    order = ORDINARY | changes
    [row] = scorer.score({name: [value] for name, value in order.items()}, [snapshot])[1]
    return scorer.reasons(row, order)


def test_a_backlog_is_named_with_its_true_share_of_overdue_orders(month, scorer):
    stuck = (pl.col("hub") == "thủ đức") & (pl.col("ordered_at") > NOON - 140 * MINUTE)
    past = month.known_at(NOON).frame.with_columns(pl.when(~stuck).then("delivered_at"))
    still_open = past.filter(pl.col("delivered_at").is_null(), hub="thủ đức")
    not_lost = NOON - pl.col("promised_at") < pl.col("promised_at") - pl.col("ordered_at")
    share = (still_open.filter(not_lost)["promised_at"] < NOON).mean()
    first = reasons(scorer, scorer.snapshots(past, [NOON])[0])[0]
    assert first.text == f"{share:.0%} of open orders with hub thủ đức are overdue"


def test_a_tight_promise_is_named(scorer):
    first = reasons(scorer, promised_at=NOON + 45 * MINUTE)[0]
    assert (first.code, first.values["allowed"]) == ("tight_minutes", "45")
    assert 55 < int(first.values["usual"]) < 80


def test_an_unusual_number_is_named_beside_the_usual_one(scorer):
    said = [each.for_agents(from_header, {}).text for each in reasons(scorer, rain_mm=16)]
    assert "Delays are likelier with rain (mm) at 16 than at the usual 0" in said


def test_no_reason_quotes_a_promise_that_is_longer_than_the_usual_time(scorer):
    found = [
        reason
        for minutes in range(40, 110, 3)
        for reason in reasons(scorer, promised_at=NOON + minutes * MINUTE)
    ]
    quoted = [each.values for each in found if each.code.startswith("tight")]
    assert quoted
    assert all(float(each["allowed"]) <= float(each["usual"]) for each in quoted)
    assert "little_slack" in {each.code for each in found}


def test_an_id_is_not_read_out():
    values = {"field": "seller_id", "value": "431af27f296bc6519d890aa5a05fdb11", "share": "40%"}
    said = [
        Reason(code=code, values=values).for_agents(from_header, {}).text
        for code in ("field_value", "late_share")
    ]
    assert said == [
        "Orders with the same seller are late more often",
        "40% of recent orders with the same seller were late",
    ]


def test_what_lowers_the_risk_is_not_a_reason(scorer):
    found = reasons(scorer, distance_km=1.0, promised_at=NOON + 4 * HOUR)
    assert not any("distance" in each.text or "promise" in each.text for each in found)


def test_every_order_has_one_to_three_whole_sentences(month, scorer):
    orders = month.frame[-400::4].with_columns(
        pl.when(pl.int_range(100) % 3 > 0).then(name) for name in ("hub", "distance_km")
    )
    moments = [scorer.plan.as_of(at, month.watermark) for at in orders["ordered_at"]]
    _, rows = scorer.score(orders.to_dict(as_series=False), scorer.snapshots(month.frame, moments))
    for row, order in zip(rows, orders.iter_rows(named=True), strict=True):
        texts = [each.text for each in scorer.reasons(row, order)]
        assert 1 <= len(set(texts)) == len(texts) <= 3
        assert not any(word in text.split() for text in texts for word in ("None", "nan"))
