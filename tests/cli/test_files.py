"""The commands that read a file and store nothing."""

from datetime import date

import polars as pl
import pytest

from app.demo import simulation
from app.domain import times
from tests.support.orders import ZONE, as_file, past, risky, safe


def test_score_gives_checkouts_probabilities_beside_the_files_own_columns(server, tmp_path):
    # Of the training period, so that each has live conditions of its own time.
    orders = [past(risky(), 24 * 12 + n, promised_at=None, note=f"={n}") for n in (5, 1, 3)]
    for order in orders:
        order["promised_at"] = times.to_text(
            times.parse_time(order["ordered_at"], ZONE) + 2 * times.HOUR
        )
    pl.DataFrame(orders).write_csv(file := tmp_path / "orders.csv", separator=";")
    server.business.run("score", file, "--out", out := tmp_path / "scored.xlsx")
    scored = pl.read_excel(out)
    served = server.ops.post("/predict/batch?dry_run=true", json={"orders": orders}).json()[
        "results"
    ]
    assert list(scored["late_probability"]) == pytest.approx(
        [r["late_probability"] for r in served]
    )
    assert list(scored["note"]) == ["=5", "=1", "=3"]


def test_evaluate_gives_the_apis_answer(server, tmp_path):
    (file := tmp_path / "labels.csv").write_text("y_true,y_score\n1,0.9\n1,0.25\n0,0.3\n0,0.1\n")
    options = {"thresholds": "0.5,0.2", "cost_fp": "100", "max_alerts": "2"}
    answer = server.ops.post("/evaluate", files={"file": file.read_bytes()}, data=options).json()
    flags = ["--threshold", 0.5, "--threshold", 0.2, "--cost-fp", 100, "--max-alerts", 2]
    assert server.business.json("evaluate", file, *flags) == answer
    assert "Recommended: 0.5" in server.business.run("evaluate", file, *flags).stdout


def test_category_and_durations_are_options_of_a_command_and_fields_of_a_form(server, tmp_path):
    placed = past(safe(), 24 * 12)["ordered_at"]
    orders = [safe(ordered_at=placed, promised_at=60, delivered_at=n) for n in (59, 61, 62)]
    pl.DataFrame(orders).write_csv(file := tmp_path / "orders.csv")
    form = {"durations": "minutes", "category": ["hub", "district"]}
    answer = server.ops.post("/evaluate", files={"file": file.read_bytes()}, data=form).json()
    assert (answer["orders"], answer["late"]) == (3, 2)
    flags = ["--durations", "minutes", "--category", "hub", "--category", "district"]
    assert server.business.json("evaluate", file, *flags) == answer


@pytest.mark.parametrize(
    ("in_history", "in_events"), [("Mã đơn", "Mã đơn"), ("order_id", "Mã"), ("Mã đơn", "Mã")]
)
def test_each_rename_applies_to_the_file_that_has_its_header(business, in_history, in_events):
    (business.folder / "h.csv").write_text(
        f"{in_history},Đặt,promised_at,delivered_at\nA,2025-03-01,2025-03-03,2025-03-02\n", "utf-8"
    )
    (business.folder / "e.csv").write_text(f"{in_events},Việc,Lúc\nA,lấy,2025-03-01\n", "utf-8")
    command = ["import", "h.csv", "--events", "e.csv"]
    command += [f"--column={rename}" for rename in ("ordered_at=Đặt", "event=Việc", "at=Lúc")]
    assert "Max" in business.run(*command, "--column=order_id=Max", status=2).stderr
    ids = [f"--column=order_id={header}" for header in {in_history, in_events} - {"order_id"}]
    imported = business.json(*command, *ids)
    assert (imported["orders"], imported["events"]) == (1, 1)


def test_reading_commands_leave_no_database_behind(business):
    pl.DataFrame([safe()]).write_csv(business.folder / "orders.csv")
    assert (
        "latecall train" in business.run("score", "orders.csv", "--out", "x.csv", status=2).stderr
    )
    assert "missing.csv" in business.run("evaluate", "missing.csv", status=2).stderr
    assert [file.name for file in business.folder.iterdir()] == ["orders.csv"]


def test_replaying_a_month_gives_the_backtests_probabilities(new_business):
    business = new_business()
    orders = simulation.simulate(date(2026, 2, 1), 30, orders_a_day=200)
    file = as_file(orders, business.folder / "history.parquet")
    period = ["--from", "2026-03-01", "--until", "2026-03-02"]
    figures = business.json("backtest", file, *period, "--predictions", "backtest.parquet")
    assert "live conditions" in business.json("train", file, "--until", "2026-03-01")["recipe"]
    with business.serve() as server:
        service = ["--url", server.url, "--key", business.key("checkout")]
        business.run("replay", file, *service, *period, "--predictions", "replay.parquet")
        report = server.ops.get("/report").json()

    expected, replayed = (
        pl.read_parquet(business.folder / f"{n}.parquet") for n in ("backtest", "replay")
    )
    assert list(replayed["order_id"]) == list(expected["order_id"])
    assert list(replayed["late_probability"]) == pytest.approx(
        list(expected["late_probability"]), abs=1e-6
    )
    assert (
        report["orders"] + report["pending"] == figures["orders"] == figures["months"][0]["orders"]
    )
    assert figures["logistic"]["orders"] == expected.height
