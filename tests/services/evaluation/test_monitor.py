import json

import polars as pl
import pytest

from app.client.replay import orders_of, outcomes_of
from app.demo import simulation
from app.domain import times
from tests.support.installations import eventually
from tests.support.orders import at, recent_orders, risky, safe
from tests.support.receivers import Receiver


def live_through(api, days=3, *, spoil=None, outcomes=True):
    orders = recent_orders(days).with_columns(cancelled_at=pl.lit(None, pl.Int64))
    orders = orders if spoil is None else orders.with_columns(spoil)
    api.post("/predict/batch", json={"orders": orders_of(orders, simulation.FIELDS)})
    if outcomes:
        ended = outcomes_of(orders.filter(pl.col("delivered_at") < times.now()))
        api.post("/outcomes", json={"outcomes": ended, "complete_through": at(0)})


def findings(api):
    health = api.get("/monitor").json()
    return health["state"], [(found["code"], found["field"]) for found in health["findings"]]


def test_steady_traffic_is_ok(api):
    assert findings(api) == ("ok", [])
    live_through(api, days=8)
    assert findings(api) == ("ok", [])


@pytest.mark.parametrize(
    ("spoil", "found"),
    [
        (pl.col("distance_km") * 1000, ("field_shifted", "distance_km")),
        (pl.col("order_value") / 1000, ("field_shifted", "order_value")),
        (pl.lit(None).alias("weight_kg"), ("field_null", "weight_kg")),
        (pl.col("district").hash().cast(pl.String), ("field_unseen", "district")),
        (pl.lit("Nhà Bè").alias("hub"), ("field_stuck", "hub")),
    ],
)
def test_a_spoilt_field_is_named(api, spoil, found):
    live_through(api, days=1, spoil=spoil)
    assert [each for each in findings(api)[1] if each[1]] == [found]


def test_a_stopped_feed_fails_and_says_so_once_by_webhook(api):
    with Receiver() as receiver:
        api.post("/webhooks", json={"url": receiver.url, "events": ["health.changed"]})
        live_through(api, outcomes=False)
        assert findings(api) == findings(api) == ("failing", [("outcomes_stopped", None)])
        live_through(api)
        assert findings(api) == ("ok", [])
        eventually(lambda: len(receiver.messages) >= 2)
    changes = [(m["data"]["previous_state"], m["data"]["state"]) for m in receiver.messages]
    assert changes == [("ok", "failing"), ("failing", "ok")]


def test_a_feed_of_empty_lists_has_stopped_too(api):
    live_through(api, outcomes=False)
    api.post("/outcomes", json={"outcomes": [], "complete_through": at(0)})
    assert findings(api) == ("failing", [("outcomes_stopped", None)])


def test_a_model_that_no_longer_fits_is_found_out(api):
    live_through(api, days=8, spoil=pl.col("delivered_at") + 40 * times.MINUTE)
    assert findings(api) == ("failing", [("not_saving", None), ("miscalibrated", None)])


def test_refused_orders_are_counted_by_field(api):
    orders = [safe(rain_mm="wet") for _ in range(5)] + [safe()]
    api.post("/predict/batch", json={"orders": orders})
    eventually(lambda: findings(api) == ("failing", [("orders_refused", "rain_mm")]))


def test_pending_orders_have_expected_cells(api):
    orders = [risky(), risky(distance_km=5, rain_mm=0), safe()]
    results = api.post("/predict/batch", json={"orders": orders}).json()["results"]
    a, b, c = (result["late_probability"] for result in results)
    expected = api.get("/monitor").json()["expected"]
    assert (expected["tp"]["value"], expected["fn"]["value"]) == pytest.approx((a + b, c))
    low, high = expected["cost"]["interval"]
    assert low < expected["cost"]["value"] == pytest.approx(8000 * (2 - a - b) + 50_000 * c)
    assert high > expected["cost"]["value"]


def test_metrics_are_by_route_and_logs_carry_the_request_id(server, api, model_folder):
    order = risky()
    api.post("/predict", json=order)
    api.post("/outcomes", json={"outcomes": [], "complete_through": at(0)})
    api.get(f"/alerts/{order['order_id']}", headers={"X-Request-ID": "trace-1"})
    metrics = api.get("/metrics").text
    assert 'latecall_queue_depth{status="open"} 1.0' in metrics
    assert f'latecall_model_info{{version="{model_folder.name}"}} 1.0' in metrics
    assert 'route="/alerts/{order_id}"' in metrics
    assert order["order_id"] not in metrics
    line = eventually(lambda: [line for line in server.log().splitlines() if "trace-1" in line])[0]
    assert json.loads(line)["status"] == 200
