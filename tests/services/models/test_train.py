import json

import numpy as np
import polars as pl
import pytest

from tests.support.installations import eventually
from tests.support.orders import as_file, at, recent_orders, safe


@pytest.fixture(scope="module")
def orders():
    return recent_orders(5, ending_days_ago=30)


def test_olist_trains_and_serves(business, shared_data):
    trained = business.json(
        "train", shared_data / "olist.parquet", "--timezone", "America/Sao_Paulo"
    )
    assert (trained["orders"], trained["late"], trained["pending"]) == (85_539, 7_509, 0)
    with business.serve() as server:
        assert server.ops.get("/policy").json()["timezone"] == "America/Sao_Paulo"
        order = server.ops.get("/openapi.json").json()["components"]["schemas"]["Order"][
            "examples"
        ][0]
        order |= {"ordered_at": "2018-07-02T10:15:00-03:00", "promised_at": "2018-07-20"}
        spellings = [
            order | {"destination_postcode": "04106"},
            order | {"destination_postcode": 4106, "promised_at": "2018-07-20T00:00:00"},
        ]
        first, second = server.ops.post("/predict/batch", json={"orders": spellings}).json()[
            "results"
        ]
    assert first == second
    [warning] = first["warnings"]
    assert warning.startswith("promised_at: it has already passed")


def test_the_first_model_is_active_and_a_later_one_waits(business, orders, tmp_path):
    leaky = orders.with_columns(minutes_taken=pl.col("delivered_at") - pl.col("ordered_at"))
    file = as_file(leaky, tmp_path / "history.parquet")
    first = business.json("train", file, "--timezone", "Asia/Bangkok")
    read_as = {column["name"]: column["read_as"] for column in first["columns"]}
    assert (read_as["hub"], read_as["rain_mm"], read_as["minutes_taken"]) == (
        "category",
        "number",
        None,
    )

    (like := tmp_path / "order.json").write_text(
        json.dumps({"hub": "x", "rain_mm": 0, "service": ""})
    )
    printed = business.run(
        "train", file, "--like", like, "--drop", "service", "--timezone", "UTC", own_process=True
    ).stdout
    assert all(row in printed for row in ("textbook logistic", "never alert", "always alert"))
    listed = business.json("models", "list")["items"]
    assert [(model["active"], len(model["fields"])) for model in listed] == [(True, 7), (False, 2)]
    assert business.installation.policy.timezone == "Asia/Bangkok"


def test_a_file_of_features_and_labels_trains_and_serves(business, tmp_path):
    random = np.random.default_rng(0)
    distance = random.uniform(1, 20, 1500)
    late = random.random(1500) < distance / 25
    pl.DataFrame({"km": distance, "is_late": late}).write_csv(tmp_path / "labels.csv")
    assert business.json("train", "labels.csv")["late"] == late.sum()
    with business.serve() as server:
        far = server.ops.post("/predict", json={"order_id": 1, "km": 19}).json()
        assert far["late_probability"] == pytest.approx(19 / 25, abs=0.12)
        assert server.ops.post("/alerts/claim").json()["reasons"]
        assert server.ops.get("/report").json()["pending"] == 1
        assert server.ops.get("/monitor").json()["state"] == "ok"


@pytest.mark.parametrize(
    ("spoil", "options", "said"),
    [
        (lambda o: o.head(30), [], "at least 100 orders"),
        (lambda o: o.with_columns(delivered_at="ordered_at"), [], "0 late"),
        (lambda o: o.with_columns(promised_at=pl.col("ordered_at") - 1), [], "Row 1"),
        (lambda o: o, ["--timezone", "Saigon"], "Saigon"),
        (lambda o: o, ["--as-of", "2172-01-01"], "ahead of the clock"),
        (lambda o: o, ["--until", "soon"], "until"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_model(business, orders, spoil, options, said):
    file = as_file(spoil(orders), business.folder / "history.parquet")
    done = business.run("train", file, *options, "--json", status=2)
    assert said in done.stderr
    assert done.stdout == ""
    assert business.installation.models.versions() == []


def test_without_a_model_the_service_says_how_to_train_one_and_then_follows(business, history_file):
    with business.serve() as server:
        answer = server.ops.post("/predict", json=safe())
        assert (answer.status_code, server.ops.get("/health/ready").status_code) == (503, 503)
        assert "latecall train" in answer.json()["detail"]
        business.run("train", history_file)
        eventually(lambda: server.ops.post("/predict", json=safe()).is_success)


def test_history_is_stored_but_not_reported_and_checkout_takes_it_over(server, history_file):
    order_id = pl.read_parquet(history_file)["order_id"][-1]
    imported = server.ops.get(f"/orders/{order_id}").json()
    assert (imported["decision"], bool(imported["outcome"])) == (None, True)
    assert server.ops.get("/report").json()["by_day"] == []
    server.ops.post("/predict", json=safe(order_id=order_id, ordered_at=at(0)))
    taken_over = server.ops.get(f"/orders/{order_id}").json()
    assert (bool(taken_over["decision"]), taken_over["outcome"]) == (True, None)
