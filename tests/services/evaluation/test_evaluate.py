import io

import polars as pl
import pytest

from app.services.evaluation import readers
from app.services.evaluation.schemas import EvaluateRequest
from app.store.engine import bulk
from tests.support.orders import at, past, risky, safe

LABELS = {"y_true": [1, 1, 1, 1, 0, 0, 0, 0, 0, 0], "y_pred": [1, 1, 0, 0, 1, 0, 0, 0, 0, 0]}
SCORES = {"y_true": [1, 1, 0, 0], "y_score": [0.9, 0.2, 0.2, 0.05]}


def evaluate(api, body=None, *, file=None, **options):
    if file is None:
        answer = api.post("/evaluate", json=body | options)
    else:
        answer = api.post("/evaluate", files={"file": file}, data=options)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_the_worked_example_comes_out_exactly(api, shared_data):
    file = (shared_data / "worked_example.csv").read_bytes()
    result = evaluate(api, file=file, thresholds="0.5,0.3,0.2")
    assert [(*row["confusion"].values(), row["cost"]) for row in result["candidates"]] == [
        (1368, 324, 489, 7819, 27_042_000),
        (1602, 622, 255, 7521, 17_726_000),
        (1684, 893, 173, 7250, 15_794_000),
    ]
    assert [round(row["f1"], 3) for row in result["candidates"]] == [0.771, 0.785, 0.760]
    assert result["baselines"]["always_alert"]["cost"] == 65_144_000
    assert result["recommended"]["threshold"] == 0.2
    capped = evaluate(api, file=file, thresholds=["0.5", "0.3", "0.2"], max_alerts="1700")
    assert capped["recommended"]["threshold"] == 0.5


def test_decisions_alone_give_one_row(api):
    result = evaluate(api, LABELS)
    assert (round(result["precision"], 3), result["recall"], result["cost"]) == (
        0.667,
        0.5,
        108_000,
    )
    assert (result["threshold"], result["candidates"], result["optimum"]) == (None, [], None)


def test_decisions_give_the_top_row_and_scores_the_candidates(api):
    result = evaluate(api, SCORES, y_pred=[True, False, False, False])
    assert result["confusion"] == {"tp": 1, "fp": 0, "fn": 1, "tn": 2}
    assert [row["threshold"] for row in result["candidates"]] == [0.5, 0.3, 0.2, 8 / 58, 0.1]


def test_a_null_label_is_pending_and_one_class_has_all_four_cells(api):
    result = evaluate(api, {"y_true": [0, None, 0.0], "y_score": [0.01, 0.9, 0]})
    assert (result["orders"], result["pending"]) == (2, 1)
    assert result["confusion"] == {"tp": 0, "fp": 0, "fn": 0, "tn": 2}
    assert [result[name] for name in ("precision", "recall", "roc_auc", "saving")] == [None] * 4
    assert evaluate(api, {"y_true": [None], "y_score": [0.5]})["orders"] == 0


def test_the_cut_that_alerts_on_nothing_can_be_sent_back(api):
    body = {"y_true": [0, 1], "y_score": [1, 1], "max_alerts": 1}
    optimum = evaluate(api, body)["optimum"]
    assert optimum["alerts"] == evaluate(api, body, threshold=optimum["threshold"])["alerts"] == 0
    assert evaluate(api, body)["recommended"] is None


def test_the_policys_prices_and_cap_are_the_defaults(api):
    api.patch(
        "/policy", json={"cost_fp": 1.5, "cost_fn": 10, "currency": "USD", "daily_capacity": 1}
    )
    assert evaluate(api, SCORES)["max_alerts"] is None
    result = evaluate(api, SCORES, days=2, cost_tp=1)
    assert result["costs"] == {"cost_fp": 1.5, "cost_fn": 10, "cost_tp": 1, "currency": "USD"}
    assert (result["cost"], result["alerts_per_day"], result["optimum"]["alerts"]) == (3.5, 1.5, 1)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"y_true": [1, 0], "y_pred": [1]}, "y_pred has 1"),
        ({"y_true": [1, -1], "y_pred": [1, 0]}, "y_true.1"),
        ({"y_true": [1, 0], "y_pred": [2, 0]}, "y_pred.0"),
        ({"y_true": [1, 0], "y_pred": [None, 0]}, "y_pred.0"),
        ({"y_true": [0.7, 0.1], "y_pred": [1, 0]}, "y_score"),
        ({"y_true": [1, 0], "y_pred": [0.7, 0.1]}, "y_score"),
        ({"y_true": [1], "y_score": [1.2]}, "y_score.0"),
        ({"y_true": [1], "y_score": [True]}, "y_score.0"),
        ({"y_true": [1], "y_prediction": [1]}, "y_prediction"),
        ({"y_true": [1]}, "y_pred"),
        ({"y_true": [], "y_pred": []}, "y_true"),
        ({"y_true": [1], "order_id": ["nobody's"]}, "nobody's"),
        ({**LABELS, "cost_fn": 0}, "cost_fn"),
        ({**SCORES, "max_alerts_per_day": 3}, "days"),
        ({"orders": [safe()]}, "is_late"),
        ([[1, 0], [1, 0]], "dictionary"),
    ],
)
def test_a_bad_batch_is_refused_by_name(api, body, named):
    answer = api.post("/evaluate", json=body)
    assert answer.status_code == 422
    assert named in answer.json()["detail"]


def test_labels_can_be_sent_for_stored_decisions(api):
    orders = [risky(), risky(), safe()]
    api.post("/predict/batch", json={"orders": orders})
    api.patch("/policy", json={"threshold": 1})
    body = {"y_true": [1, 0, 1], "order_id": [order["order_id"] for order in orders]}
    assert evaluate(api, body)["confusion"] == {"tp": 1, "fp": 1, "fn": 1, "tn": 0}
    assert evaluate(api, body, threshold=0)["alerts"] == 3
    file = pl.DataFrame(body).with_columns(note=pl.lit("x")).write_csv().encode()
    assert evaluate(api, file=file)["confusion"] == {"tp": 1, "fp": 1, "fn": 1, "tn": 0}
    assert "Columns not used: note." in evaluate(api, file=file)["warnings"]


def test_a_files_own_scores_win_over_its_order_ids(api):
    file = "order_id;y_true;y_score\nA;có;0,9\nB;không;35%\nC;;0,5\n".encode()
    result = evaluate(api, file=file, threshold="0.35")
    assert (result["confusion"]["tp"], result["confusion"]["fp"], result["pending"]) == (1, 1, 1)


def test_orders_are_scored_as_checkout_scores_them_and_not_stored(api):
    orders = [past(risky(), 5, is_late=True), past(risky(), 5, is_late=False), safe(is_late=False)]
    result = evaluate(api, {"orders": orders})
    assert result["confusion"] == {"tp": 1, "fp": 1, "fn": 0, "tn": 1}
    [first] = api.post("/predict/batch?dry_run=true", json={"orders": orders[:1]}).json()["results"]
    alone = evaluate(api, {"orders": orders[:1]})
    assert alone["brier"] == pytest.approx((1 - first["late_probability"]) ** 2, abs=1e-6)
    assert api.get(f"/orders/{orders[0]['order_id']}").status_code == 404


def test_an_order_delivered_before_its_promise_has_passed_is_pending(api):
    quick = safe(ordered_at=at(-30), delivered_at=at(-5))
    result = evaluate(api, {"orders": [quick, past(risky(), 5, delivered_at=at(-60))]})
    assert (result["orders"], result["late"], result["pending"]) == (1, 1, 1)


def test_evaluating_on_the_training_orders_says_so(api, history_file):
    pl.read_parquet(history_file).head(500).write_parquet(file := io.BytesIO())
    [warning] = evaluate(api, file=file.getvalue())["warnings"]
    assert "500 of these are from its training period" in warning


def test_a_files_own_prices_count_and_a_bad_one_is_named(sqlite_server):
    file = "y_true,y_score,cost_fn,cost_fp\n1,0.01,70000,\n1,0.01,,\n0,0.9,,{}\n"
    result = evaluate(sqlite_server.ops, file=file.format(500).encode())
    assert result["cost"] == 70_000 + 50_000 + 500
    refused = sqlite_server.ops.post("/evaluate", files={"file": file.format(-5).encode()})
    assert (refused.status_code, "cost_fp" in refused.json()["detail"]) == (422, True)


def test_an_export_that_is_scored_again_says_so(sqlite_server):
    api = sqlite_server.ops
    api.post("/predict", json=past(risky(), 5))
    api.post("/outcomes", json={"outcomes": [], "complete_through": at(0)})
    result = evaluate(api, file=api.get("/orders").content)
    assert any("has scored these orders again" in warning for warning in result["warnings"])


def test_score_gives_an_order_the_threshold_of_its_own_prices(business, model_folder):
    orders = [risky(cost_fp=None), risky(cost_fp=1e12), safe(cost_fp=0), safe(cost_fp=None)]
    pl.DataFrame(orders).write_csv(business.folder / "orders.csv")
    business.adopt(model_folder).run("score", "orders.csv", "--out", "scored.csv")
    alerts = pl.read_csv(business.folder / "scored.csv")["alert"]
    assert alerts.to_list() == [True, False, True, False]


def test_labels_for_a_few_orders_do_not_read_the_orders_between_them(shop, monkeypatch):
    [first] = shop.place(0.9)
    shop.place(*[0.9] * 50)
    shop.wait(24)
    [last] = shop.place(0.01)
    rows_read, read = [], bulk.frame

    def counting(connection, query):
        rows_read.append((frame := read(connection, query)).height)
        return frame

    monkeypatch.setattr(bulk, "frame", counting)
    request = EvaluateRequest(y_true=[1, 1], order_id=[first, last])
    assert readers.read_request(shop.installation, request).frame["y_pred"].to_list() == [
        True,
        False,
    ]
    assert sum(rows_read) == 2
