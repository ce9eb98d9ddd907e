import polars as pl

from app.demo import simulation
from app.domain import times
from app.domain.times import HOUR
from tests.support import orders
from tests.support.orders import at, risky


def stored_history(business):
    return business.sql(
        "SELECT count(*), min(ordered_at), max(known_through), max(history_watermark) "
        "FROM orders, state"
    )


def test_imported_orders_are_history_and_the_live_watermark_stays(
    new_business, model_folder, tmp_path
):
    business, gap = new_business().adopt(model_folder), orders.recent_orders(3, ending_days_ago=1)
    events = simulation.events_of(gap).with_columns(pl.col("at").cast(pl.Datetime("us", "UTC")))
    events.write_parquet(tmp_path / "events.parquet")
    arguments = [
        "import",
        orders.as_file(gap, tmp_path / "gap.parquet"),
        "--events",
        tmp_path / "events.parquet",
    ]
    first, again = business.json(*arguments), business.json(*arguments)
    assert (first["new"], first["events"]) == (gap.height, events.height)
    assert (again["new"], again["known"], again["events"]) == (0, gap.height, 0)
    state = business.installation.state
    assert (state.watermark, state.conditions_watermark) == (None, gap["delivered_at"].max())
    assert business.sql("SELECT count(*) FROM orders WHERE decided_at IS NOT NULL") == [(0,)]
    assert business.sql("SELECT count(*) FROM alerts") == [(0,)]


def test_a_posted_history_keeps_the_models_fields_and_gives_a_live_order_its_outcome(server):
    live = risky(order_id="live", ordered_at=at(-20))
    server.ops.post("/predict", json=live)
    rows = [live | {"order_id": name, "delivered_at": at(-5)} for name in ("live", "past")]
    file = {"file": ("gap.csv", pl.DataFrame(rows).write_csv())}
    refused = server.client(server.business.key("checkout")).post("/history", files=file)
    answer = server.ops.post("/history", files=file).json()
    assert (refused.status_code, answer["new"], answer["known"]) == (403, 1, 1)
    past = server.ops.get("/orders/past").json()
    assert (past["decision"], past["order"]["distance_km"]) == (None, 18)
    assert server.ops.get("/alerts/live").json()["closed_reason"] == "delivered"
    report = server.ops.get("/report").json()
    assert report["orders"] + report["pending"] == 1


def test_a_file_without_its_times_is_refused(sqlite_server):
    answer = sqlite_server.ops.post(
        "/history", files={"file": ("a.csv", "order_id,is_late\nA,1\n")}
    )
    assert answer.status_code == 422
    assert "ordered_at" in answer.json()["detail"]


def test_training_again_in_the_right_time_zone_corrects_the_stored_history(business, tmp_path):
    simulated = orders.recent_orders(4, ending_days_ago=3).drop("rescued_at")
    local = (pl.col("ordered_at", "promised_at", "delivered_at") + 7 * HOUR).cast(pl.Datetime("us"))
    simulated.with_columns(local).write_parquet(file := tmp_path / "history.parquet")
    business.run("train", file, "--timezone", "UTC")
    business.run("train", file, "--timezone", orders.ZONE, "--activate")
    end = simulated["delivered_at"].max()
    assert stored_history(business) == [(simulated.height, simulated["ordered_at"][0], end, end)]
    assert business.installation.policy.timezone == orders.ZONE
    assert end < times.now()
