import json
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import joblib
import polars as pl
import pytest

from app.domain import times
from tests.support.installations import eventually
from tests.support.orders import ZONE, at, risky, safe


def score(api, order):
    answer = api.post("/predict?dry_run=true", json=order)
    assert answer.status_code == 200, answer.text
    return answer.json()["late_probability"]


def faults(answer):
    assert answer.status_code == 422, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    return [fault["loc"][0] for fault in answer.json()["errors"]]


def test_an_answer_has_the_decision_and_is_stored(api, model_folder):
    order = risky()
    answer = api.post("/predict", json=order).json()
    assert answer == {
        "order_id": order["order_id"],
        "late_probability": answer["late_probability"],
        "alert": True,
        "threshold": pytest.approx(8 / 58),
        "held_back": None,
        "model_version": model_folder.name,
        "policy_version": 1,
        "warnings": [],
    }
    assert api.get(f"/orders/{order['order_id']}").json()["decision"] == answer
    assert api.post("/predict", json=safe()).json()["alert"] is False


def test_the_served_probability_is_the_pipelines(api, model_folder):
    orders = [make(ordered_at=at(0)) for make in (safe, risky)]
    frame = pl.DataFrame(orders).with_columns(
        pl.col("ordered_at", "promised_at").str.to_datetime(time_zone="UTC"), _snapshot=None
    )
    expected = joblib.load(model_folder / "pipeline.joblib").predict_proba(frame)[:, 1]
    assert [score(api, order) for order in orders] == pytest.approx(expected, abs=1e-7)


def test_a_score_equal_to_the_threshold_alerts(api):
    order = safe(ordered_at=at(0))
    api.patch("/policy", json={"threshold": score(api, order)})
    assert api.post("/predict", json=order).json()["alert"] is True


def test_spelling_and_order_of_fields_do_not_change_the_score(api):
    order = risky(ordered_at=at(0), promised_at=at(150))
    other = dict(reversed(order.items())) | {"district": unicodedata.normalize("NFD", " QUẬN  1 ")}
    other["Distance KM"] = other.pop("distance_km")
    assert score(api, other) == score(api, order)
    assert score(api, order | {"district": "Hóc Môn"}) != score(api, order)


def test_a_dry_run_needs_no_id_and_stores_nothing(api):
    order = risky()
    assert score(api, order) > 0.5
    assert api.get(f"/orders/{order.pop('order_id')}").status_code == 404
    assert score(api, order) > 0.5
    assert api.get("/alerts").json()["items"] == []
    assert faults(api.post("/predict", json=order)) == ["order_id"]
    assert faults(api.post("/predict?dryrun=true", json=risky())) == ["dryrun"]


def test_a_misspelt_field_is_refused_and_null_is_unknown(api):
    order = safe(distance=3)
    del order["distance_km"]
    assert faults(api.post("/predict", json=order)) == ["distance_km"]
    assert api.post("/predict", json=safe(distance_km=None, hub=None)).json()["warnings"] == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("distance_km", b"true"),
        ("distance_km", b'"3"'),
        ("distance_km", b"NaN"),
        ("distance_km", b"1e999"),
        ("distance_km", b"1" + b"0" * 400),
        ("hub", rb'"\ud800"'),
        ("hub", rb'"a\u0000"'),
        ("hub", b'"\xff\xfe"'),
        ("hub", b"[1]"),
        ("extra", b"NaN"),
        ("extra", b'{"a": 1}'),
        ("contact", rb'{"name": "\ud800"}'),
        ("order_id", b"true"),
        ("order_id", b'" "'),
        ("promised_at", b'"tomorrow"'),
        ("promised_at", b'"2001-01-01"'),
        ("promised_at", b'"9999-12-31"'),
        ("ordered_at", b'"2199-01-01T00:00:00Z"'),
        ("ordered_at", b"1700000000"),
    ],
)
def test_a_bad_value_is_refused_by_name(api, field, value):
    body = json.dumps(safe(**{field: "?"})).encode().replace(b'"?"', value)
    assert faults(api.post("/predict", content=body)) == [field]
    batch = api.post("/predict/batch", content=b'{"orders": [%s]}' % body).json()
    assert batch["results"][0]["error"]["errors"][0]["loc"][0] == field


@pytest.mark.parametrize("key", [rb"\ud800", rb"a\u0000", b"\xff"])
def test_a_bad_field_name_is_refused(api, key):
    body = json.dumps(safe(**{"?": 1})).encode().replace(b"?", key)
    assert api.post("/predict", content=body).status_code == 422


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"7", b"null", b"[" * 50_000])
def test_a_body_that_is_no_order_is_refused(api, body):
    assert api.post("/predict", content=body).status_code == 422
    assert api.post("/predict/batch", content=body).status_code == 422


def test_odd_values_are_scored_and_named(api):
    answer = api.post("/predict", json=safe(distance_km=-500, hub="Đà Lạt", weight_kg=1e300)).json()
    assert 0 <= answer["late_probability"] <= 1
    assert [w.split(":")[0] for w in answer["warnings"]] == ["hub", "distance_km", "weight_kg"]


def test_a_bad_order_leaves_its_neighbours_as_they_are_alone(api):
    good = [
        safe(ordered_at=at(0), promised_at=at(80), distance_km=n or None, hub=None)
        for n in range(30)
    ]
    mixed = [one for order in good for one in (order, safe(distance_km="far"), None)]
    results = api.post("/predict/batch", json={"orders": mixed}).json()["results"]
    assert [r["late_probability"] for r in results[::3]] == [score(api, order) for order in good]
    assert {r["error"]["status"] for r in results[1::3] + results[2::3]} == {422}
    assert api.get(f"/orders/{mixed[1]['order_id']}").status_code == 404


def test_retries_give_one_decision_and_one_alert(server, api):
    order = risky(contact={"phone": "0901 234 567"})
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api.post("/predict", json=order).json(), range(16)))
    api.delete(f"/orders/{order['order_id']}/contact")
    api.patch("/policy", json={"threshold": 1})
    respelt = order | {"district": "quận 1", "rain_mm": 12.0, "note": "a new extra field"}
    answers += api.post("/predict/batch", json={"orders": [order, respelt]}).json()["results"]
    assert all(answer == answers[0] for answer in answers)
    [alert] = api.get("/alerts").json()["items"]
    assert alert["contact"] is None


def test_a_retry_after_the_promise_has_passed_gets_its_answer(server, api):
    order = risky(promised_at=at(0.03))
    first = api.post("/predict", json=order).json()
    eventually(lambda: times.parse_time(order["promised_at"], ZONE) < times.now())
    assert api.post("/predict", json=order).json() == first


@pytest.mark.parametrize(
    "change", [{"distance_km": 3}, {"ordered_at": at(0)}, {"promised_at": at(9999)}]
)
def test_other_values_conflict_and_the_first_decision_stands(api, change):
    order = risky()
    [first, twin] = api.post("/predict/batch", json={"orders": [order, order | change]}).json()[
        "results"
    ]
    answer = api.post("/predict", json=order | change)
    assert answer.status_code == twin["error"]["status"] == 409
    assert answer.json()["decision"] == first
    assert next(iter(change)) in answer.json()["detail"]


@pytest.mark.parametrize("order_id", ["SO/2027/001", "đơn 1", "claim", 1001, "a/claim", "50% #1?"])
def test_any_order_id_works_in_every_call(api, order_id):
    path = quote(str(order_id), safe="")
    assert api.post("/predict", json=risky(order_id=order_id)).json()["order_id"] == str(order_id)
    outcome = {
        "outcomes": [{"order_id": order_id, "delivered_at": at(0)}],
        "complete_through": None,
    }
    answers = [
        api.get(f"/alerts/{path}"),
        api.post(f"/alerts/{path}/claim"),
        api.post(f"/alerts/{path}/release"),
        api.post(f"/alerts/{path}/resolve", json={"result": "reached"}),
        api.patch(f"/orders/{path}", json={"contact": {"phone": "1"}}),
        api.get(f"/orders/{path}"),
    ]
    assert [answer.json()["order_id"] for answer in answers] == [str(order_id)] * 6
    assert api.delete(f"/orders/{path}/contact").status_code == 204
    assert api.post("/outcomes", json=outcome).json()["new"] == 1
    assert api.post("/evaluate", json={"y_true": [1], "order_id": [order_id]}).json()["recall"] == 1


def test_extra_fields_are_kept_and_contact_details_go_under_contact(api):
    order = safe(
        coupon="TET", customer_phone="0901234567", backup="a@example.com", contact={"name": "A"}
    )
    api.post("/predict", json=order)
    stored = api.get(f"/orders/{order['order_id']}").json()
    assert stored["contact"] == {"phone": "0901234567", "backup": "a@example.com", "name": "A"}
    assert stored["order"]["coupon"] == "TET"
    assert not {"customer_phone", "backup", "contact"} & set(stored["order"])


def test_a_date_promise_runs_to_the_end_of_the_business_day(api):
    order = safe(ordered_at="2026-03-01T10:00:00", promised_at="2026-03-01")
    api.post("/predict", json=order)
    stored = api.get(f"/orders/{order['order_id']}").json()
    assert stored["ordered_at"] == "2026-03-01T03:00:00Z"
    assert stored["promised_at"] == "2026-03-01T16:59:59.999999Z"


def test_the_suggested_promise_is_the_earliest_that_does_not_alert(api):
    order = risky(ordered_at=at(0))
    suggested = api.post("/predict?suggest=true", json=order).json()["suggested_promise"]
    earlier = times.to_text(times.parse_time(suggested, ZONE) - times.MINUTE)
    assert score(api, order | {"promised_at": suggested}) < 8 / 58
    assert score(api, order | {"promised_at": earlier}) >= 8 / 58
    assert "suggested_promise" not in api.post("/predict", json=order).json()


def test_the_documented_example_is_the_active_models_and_works(server):
    order = server.client().get("/openapi.json").json()["components"]["schemas"]["Order"]
    assert {"promised_at", "hub", "distance_km"} <= set(order["required"])
    assert server.ops.post("/predict", json=order["examples"][0]).status_code == 200


def test_the_docs_page_loads_only_from_the_service(server):
    anyone = server.client()
    links = re.findall(r'(?:src|href)="([^"]+)"', anyone.get("/docs").text)
    assert links
    assert all(link.startswith("/") and anyone.get(link).is_success for link in links)


def test_an_orders_own_prices_set_its_threshold_and_its_expected_saving(api):
    order = risky(costs={"cost_fn": 392_000})
    answer = api.post("/predict", json=order).json()
    chance = answer["late_probability"]
    assert answer["threshold"] == pytest.approx(0.02)
    saving = api.get(f"/alerts/{order['order_id']}").json()["expected_saving"]
    assert saving == pytest.approx(chance * 392_000 - (1 - chance) * 8000)
    assert api.get(f"/orders/{order['order_id']}").json()["costs"] == {"cost_fn": 392_000}
    assert api.post("/predict", json=order).json() == answer
    assert api.post("/predict", json=order | {"costs": None}).status_code == 409


@pytest.mark.parametrize("costs", [{"cost_fn": -1}, {"fn": 5}, {"cost_tp": 60_000}, [1]])
def test_wrong_prices_are_named(sqlite_server, costs):
    assert faults(sqlite_server.ops.post("/predict", json=safe(costs=costs))) == ["costs"]


def test_an_ordinary_field_may_still_be_called_costs(sqlite_server):
    sqlite_server.ops.post("/predict", json=safe(order_id="A", costs=12_000))
    assert sqlite_server.ops.get("/orders/A").json()["order"]["costs"] == 12_000


def test_a_promise_that_has_already_passed_is_warned_of(sqlite_server):
    order = risky(ordered_at=at(-420), promised_at=at(-360))
    [warning] = sqlite_server.ops.post("/predict", json=order).json()["warnings"]
    assert warning.startswith("promised_at: it has already passed")
