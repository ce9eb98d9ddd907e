from concurrent.futures import ThreadPoolExecutor
from threading import Event

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from app.client.replay import orders_of, outcomes_of
from app.demo import simulation
from app.domain import times
from tests.support.installations import eventually
from tests.support.orders import ZONE, as_file, at, recent_orders, risky, safe

random = np.random.default_rng(0)
SAMPLE = pd.DataFrame(
    {
        "Distance": random.uniform(1, 20, 400),
        "rain": random.exponential(3, 400),
        "Zone": random.choice(["Quận 1", "Gò Vấp"], 400),
    }
)
LATE = random.random(400) < SAMPLE["Distance"] / 30 + (SAMPLE["Zone"] == "Quận 1") * 0.3
NUMBERS = SAMPLE[["Distance", "rain"]]


def add(business, pipeline, sample, status=0):
    joblib.dump(pipeline, business.folder / "own.joblib")
    sample.to_csv(business.folder / "sample.csv", index=False)
    return business.run("models", "add", "own.joblib", "--sample", "sample.csv", status=status)


def textbook(*steps):
    return make_pipeline(*steps, StandardScaler(), LogisticRegression())


def test_an_own_pipeline_gets_validation_the_queue_and_its_own_probabilities(business):
    encode = make_column_transformer((OneHotEncoder(), ["Zone"]), remainder="passthrough")
    # "late" sorts before "on time", so the positive class is column 0.
    pipeline = textbook(encode).fit(SAMPLE, np.where(LATE, "late", "on time"))
    add(business, pipeline, SAMPLE)
    order = {"order_id": "A", "promised_at": at(60), "Distance": 15, "rain": 1, "Zone": "quận 1"}
    expected = pipeline.predict_proba(pd.DataFrame([order | {"Zone": "Quận 1"}])[SAMPLE.columns])
    with business.serve() as server:
        api = server.ops
        assert api.post("/predict", json=order).json()["late_probability"] == pytest.approx(
            expected[0, 0]
        )
        assert "15" in str(api.post("/alerts/claim").json()["reasons"])
        odd = api.post("/predict?dry_run=true", json=order | {"Zone": "Huế", "rain": None}).json()
        assert odd["warnings"] == ["zone: training never saw 'Huế'"]
        assert api.post("/predict?dry_run=true", json={"rain": 1}).status_code == 422
        assert api.get("/monitor").json()["state"] == "ok"


def test_an_order_that_an_own_pipeline_cannot_score_fails_alone(business):
    pipeline = textbook(FunctionTransformer(np.log)).fit(NUMBERS.to_numpy(), LATE)
    assert "2 columns" in add(business, pipeline, SAMPLE, status=2).stderr
    add(business, pipeline, NUMBERS)
    orders = [{"order_id": n, "distance": 5, "rain": rain} for n, rain in enumerate([2, -1, 3])]
    with business.serve() as server:
        good, bad, other = server.ops.post("/predict/batch", json={"orders": orders}).json()[
            "results"
        ]
    assert bad["error"]["status"] == 422
    expected = pipeline.predict_proba([[5, 2], [5, 3]])[:, 1]
    assert [good["late_probability"], other["late_probability"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pipeline", "said"),
    [(textbook(), "fitted"), (textbook().fit(NUMBERS, np.where(LATE, "a", "b")), "classes")],
)
def test_a_pipeline_that_cannot_serve_is_refused(business, pipeline, said):
    assert said in add(business, pipeline, NUMBERS, status=2).stderr


def test_a_pipeline_whose_probes_no_longer_agree_is_refused(business):
    add(business, textbook().fit(NUMBERS, LATE), NUMBERS)
    [manifest] = business.folder.glob("models/*/manifest.json")
    changed = business.installation.models.manifest(manifest.parent.name)
    changed.probes[0].probability += 0.01
    manifest.write_text(changed.model_dump_json())
    assert (
        "no longer gives the scores"
        in business.run("models", "activate", "latest", status=2).stderr
    )


def test_models_swap_under_load_with_no_failed_request(new_business, model_folder, history_file):
    business = new_business().adopt(model_folder)
    versions = [
        business.json("train", history_file, "--drop", "hub")["model_version"],
        model_folder.name,
    ]
    done = Event()

    def keep_ordering(server):
        client, answers = server.client(business.admin_key), []
        while not done.is_set():
            answers.append(client.post("/predict", json=safe()))
        return answers

    with business.serve() as one, business.serve() as other, ThreadPoolExecutor() as pool:
        load = [pool.submit(keep_ordering, server) for server in (one, other)]
        try:
            for version in versions * 2:
                assert one.ops.post(f"/models/{version}/activate").json()["active"]
                assert one.ops.post("/predict", json=safe()).json()["model_version"] == version
                eventually(
                    lambda v=version: other.ops.get("/health/ready").json()["model_version"] == v
                )
        finally:
            done.set()
        answers = [answer for each in load for answer in each.result()]
    assert {answer.status_code for answer in answers} == {200}
    assert {answer.json()["model_version"] for answer in answers} == set(versions)


def test_a_model_that_needs_a_field_that_orders_lack_is_refused(business, model_folder):
    business.adopt(model_folder)
    orders = recent_orders(4, ending_days_ago=50).with_columns(floor=pl.int_range(pl.len()) % 9 / 2)
    file = as_file(orders, business.folder / "history.parquet")
    with business.serve() as server:
        first = server.ops.post("/predict", json=(order := risky())).json()
        assert "needs floor" in business.run("train", file, "--activate", status=2).stderr
        assert server.ops.post("/models/latest/activate").json()["fields"] == ["floor"]
        assert server.ops.post("/models/latest/activate?force=true").is_success
        assert server.ops.post("/predict", json=safe()).status_code == 422
        assert server.ops.post("/predict", json=order).json() == first
        assert server.ops.post("/predict", json=order | {"rain_mm": 1}).status_code == 409
        assert server.ops.post("/alerts/claim").json()["reasons"]


def test_scheduled_retraining_activates_only_a_cheaper_model(new_business):
    business = new_business()
    # The old model learned when deliveries were far quicker, so it now alerts too seldom.
    quicker = pl.col("ordered_at") + (pl.col("delivered_at") - pl.col("ordered_at")) * 6 // 10
    history = recent_orders(10, ending_days_ago=10).with_columns(delivered_at=quicker)
    history_file = as_file(history, business.folder / "history.parquet")
    blind = ["--drop", "distance_km", "--drop", "rain_mm", "--drop", "service", "--drop", "hub"]
    old = business.json("train", history_file, *blind)["model_version"]
    live = recent_orders(10).with_columns(cancelled_at=pl.lit(None, pl.Int64))
    ended = outcomes_of(live.filter(pl.col("delivered_at") < times.now()))
    with business.serve() as server:
        server.ops.post("/predict/batch", json={"orders": orders_of(live, simulation.FIELDS)})
        server.ops.post("/outcomes", json={"outcomes": ended, "complete_through": at(0)})

    until = times.local_day(times.now() - 6 * times.DAY, ZONE)
    trained = business.json("train", "--until", until)
    assert "distance_km" in {column["name"] for column in trained["columns"] if column["read_as"]}
    same = business.run("models", "compare", "active", old, "--activate", status=2)
    assert "two different models" in same.stderr
    compared = business.json("models", "compare", "active", "latest", "--activate")
    assert (
        compared["orders"]
        <= live.filter(pl.col("ordered_at") >= times.day_start(until, ZONE)).height
    )
    assert compared["interval"][0] < compared["difference"] < compared["interval"][1]
    assert compared["cheaper"] == compared["active"] == trained["model_version"]
