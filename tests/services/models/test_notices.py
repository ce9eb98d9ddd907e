"""Training and backtesting with a notice, through the command."""

import polars as pl
import pytest

from app.demo import simulation
from app.domain import times
from app.domain.times import DAY, MINUTE
from app.services.admin import policy
from tests.support import orders
from tests.support.installations import Business
from tests.support.orders import ZONE

TIME = pl.Datetime("us", "UTC")
SIMULATED = simulation.simulate(
    times.local_day(times.parse_time("2026-03-11", ZONE), ZONE), 31, orders_a_day=200
)
EVENTS = simulation.events_of(SIMULATED)
START = times.parse_time("2026-04-01", ZONE)


def backtest(folder, *options, simulated=SIMULATED, events=EVENTS):
    orders.as_file(simulated, folder / "history.parquet")
    events.with_columns(pl.col("at").cast(TIME)).write_parquet(folder / "events.parquet")
    figures = Business(folder).json(
        *("backtest", "history.parquet", "--events", "events.parquet", "--from", "2026-04-01"),
        *("--notice", "30m", "--predictions", "out.parquet", *options),
    )
    predictions = pl.read_parquet(folder / "out.parquet")
    assert predictions["alerted_at"].dtype.time_zone
    as_instants = pl.col("alerted_at", "expected_at", "expected_by").dt.epoch("us")
    return figures, predictions.with_columns(as_instants).join(simulated, on="order_id")


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return backtest(tmp_path_factory.mktemp("backtest"))


def cost(alert):
    is_late = pl.col("delivered_at") > pl.col("promised_at")
    in_time = pl.col("alerted_at") <= pl.col("promised_at") - 30 * MINUTE
    warned = alert if alert is not None else in_time.fill_null(False)
    called = alert if alert is not None else pl.col("alerted_at").is_not_null()
    return (50_000 * (is_late & ~warned) + 8000 * (~is_late & called)).sum()


def test_the_figures_follow_from_the_predictions(usual):
    figures, predictions = usual
    due = predictions.filter(pl.col("promised_at") < SIMULATED["delivered_at"].max())
    still_open = pl.col("delivered_at") > pl.col("promised_at") - 30 * MINUTE
    assert figures["cost"] == due.select(cost(None)).item()
    assert figures["baselines"]["alert_all_open"]["cost"] == due.select(cost(still_open)).item()
    alerted = predictions.drop_nulls("alerted_at")
    assert alerted.filter(pl.col("expected_at") < pl.col("alerted_at")).is_empty()
    assert predictions["expected_at"].count() == alerted.height


def test_waiting_beats_checkout_and_the_rule_and_the_curve_says_so(usual):
    figures, _ = usual
    [row] = [row for row in figures["notices"] if row["notice_minutes"] == 30]
    assert row["saving"] == figures["saving"] > figures["checkout"]["saving"]
    assert row["rule_saving"] == figures["baselines"]["alert_all_open"]["saving"] < row["saving"]
    assert len(figures["notices"]) > 2


def test_cutting_the_history_changes_no_alert_before_the_cut(usual, tmp_path):
    cut = START + 4 * DAY + 1111 * MINUTE
    known = SIMULATED.filter(pl.col("ordered_at") < cut).with_columns(
        pl.when(pl.col("delivered_at") <= cut).then("delivered_at")
    )
    events = EVENTS.filter(pl.col("at") <= cut)
    _, found = backtest(tmp_path, "--as-of", times.to_text(cut), simulated=known, events=events)

    def before(predictions):
        early = predictions.filter(pl.col("alerted_at") < cut)
        return early.select("order_id", "alerted_at", "expected_at", "expected_by").rows()

    assert before(found) == before(usual[1]) != []


def test_an_event_that_repeats_the_outcome_does_not_leak_it(usual, tmp_path):
    signed = SIMULATED.select("order_id", event=pl.lit("signed"), at="delivered_at")
    figures, _ = backtest(tmp_path, events=pl.concat([EVENTS, signed, EVENTS.reverse()]))
    assert figures["cost"] == usual[0]["cost"]


def test_a_slow_feed_saves_less_and_says_so(usual, tmp_path):
    figures, _ = backtest(tmp_path, "--outcomes-every", "1d")
    assert figures["outcomes_every_minutes"] == 1440
    assert 0 < figures["saving"] < usual[0]["saving"]


def test_calling_hours_and_a_cap_hold_day_by_day(tmp_path):
    limits = [
        "--calling-hours",
        "08:00-20:00",
        "--daily-capacity",
        "12",
        "--daily-capacity",
        "sun=0",
    ]
    _, predictions = backtest(tmp_path, *limits)
    alerted = predictions["alerted_at"].drop_nulls()
    # An alert after 20:00 counts on the next day.
    days = pl.Series([times.local_day(at + 240 * MINUTE, ZONE) for at in alerted])
    assert days.value_counts()["count"].max() == 12
    assert 7 not in days.dt.weekday()


def test_the_notice_becomes_the_policys_only_while_nobody_has_set_one(business, tmp_path):
    history = orders.as_file(SIMULATED.head(1500), tmp_path / "history.parquet")
    printed = business.run("train", history, "--notice", "0.5h").stdout
    assert "the rule" in printed
    assert "at checkout" in printed
    assert business.installation.policy.notice_minutes == 30
    policy.change(business.database, {"cost_fp": 9000}, by="test")
    trained = business.json("train", history, "--notice", "10m", "--activate")
    assert trained["notice_minutes"] == 30
    assert any("--notice does not change it" in note for note in trained["warnings"])


@pytest.mark.parametrize("notice", ["60", "0m", "soon", "9999d"])
def test_a_wrong_notice_is_refused_before_any_work(business, notice):
    assert "notice" in business.run("train", "none.csv", "--notice", notice, status=2).stderr


def test_weeks_that_have_no_events_are_not_read_as_stuck(tmp_path):
    figures, _ = backtest(tmp_path, events=EVENTS.filter(pl.col("at") < START - 2 * DAY))
    assert all(row["saving"] > row["rule_saving"] - 0.02 for row in figures["notices"])


def test_an_order_that_arrives_exactly_at_its_decision_time_gets_no_alert(tmp_path):
    decision_time = pl.col("promised_at") - 30 * MINUTE
    is_chosen = (pl.col("ordered_at") >= START) & pl.col("order_id").str.ends_with("0")
    simulated = SIMULATED.with_columns(
        delivered_at=pl.when(is_chosen).then(decision_time).otherwise("delivered_at")
    )
    _, predictions = backtest(tmp_path, simulated=simulated)
    at_the_time = (pl.col("alerted_at") - decision_time).is_between(-2 * MINUTE, 0)
    assert set(predictions.filter(at_the_time).select(is_chosen).to_series()) == {False}
