"""Real servers on a test clock."""

import polars as pl

from app.client import replay
from app.client.order_system import OrderSystem
from app.demo import simulation
from app.domain import schedule, times
from app.domain.policy import Policy
from app.domain.times import DAY, HOUR, MINUTE, SECOND
from app.ml.training.notices import Feed, decide_all, looks_at
from app.services.models import train
from app.services.shared.bodies import Upload, UploadOptions
from app.services.watching import watcher
from tests.support import orders
from tests.support.installations import eventually
from tests.support.orders import ZONE, at, safe

PLACED = pl.col("ordered_at")


def test_replicas_raise_each_alert_once_and_a_restart_loses_none(new_business, clock, model_folder):
    clock.freeze()
    business = clock.govern(new_business()).adopt(model_folder)
    first = [safe(promised_at=at(120)) for _ in range(300)]
    later = [safe(promised_at=at(180)) for _ in range(300)]

    def alerts_after(minutes, server):
        clock.advance(minutes * MINUTE)
        eventually(lambda: not watcher.has_work(business.installation))
        return business.sql("SELECT count(*), count(DISTINCT order_id) FROM final_decisions")[0]

    with business.serve() as one, business.serve() as other:
        one.ops.patch("/policy", json={"notice_minutes": 10, "threshold": 0})
        results = other.ops.post("/predict/batch", json={"orders": first + later}).json()["results"]
        assert {result["held_back"] for result in results} == {"waiting"}
        preview = one.ops.patch("/policy?dry_run=true", json={"notice_minutes": 150}).json()
        assert (preview["orders_falling_due"], preview["version"]) == (300, 2)
        assert alerts_after(109, one) == (0, 0)
        assert alerts_after(1, one) == (300, 300)
        assert other.ops.post("/predict", json=first[0]).json() == results[0]
        one.kill()
        other.kill()
    clock.advance(65 * MINUTE)
    with business.serve() as again:
        assert alerts_after(0, again) == (600, 600)
        assert business.sql("SELECT count(*) FROM alerts") == [(600,)]


def in_waves(simulated):
    """A day's orders all placed at 09:00 with one promise, so that a week has few looks."""
    morning = PLACED - (PLACED + 7 * HOUR) % DAY + 9 * HOUR
    return simulated.with_columns(
        delivered_at=pl.col("delivered_at") - PLACED + morning,
        ordered_at=morning,
        promised_at=morning + 80 * MINUTE,
    )


def test_a_replayed_week_gives_the_backtests_alerts(business, clock, tmp_path):
    simulated = in_waves(orders.recent_orders(28, ending_days_ago=2, orders_a_day=120))
    events = simulation.events_of(simulated)
    start = times.day_start(times.local_day(simulated["ordered_at"][-1], ZONE), ZONE) - 6 * DAY
    files = [orders.as_file(simulated, tmp_path / "h.parquet"), tmp_path / "e.parquet"]
    events.with_columns(pl.col("at").cast(pl.Datetime("us", "UTC"))).write_parquet(files[1])
    options = [files[0], "--events", files[1], "--notice", "20m"]
    business.run("train", *options, "--until", times.to_text(start))

    uploads = [Upload(file, None, UploadOptions()) for file in files]
    history = train.read(business.installation, uploads[0], events=uploads[1])
    scorer, policy = business.installation.active_model().scorer, Policy(notice_minutes=20)
    week = history.frame.with_columns(y_true=history.labels()).filter(start <= PLACED)
    week = week.with_columns(y_score=scorer.score_frame(week, history.frame, history.watermark))
    looks = looks_at(scorer, week, Feed(history), [policy])
    expected = decide_all(week, looks, Feed(history), policy).drop_nulls("alerted_at")
    assert 0 < expected.filter(pl.col("y_true")).height < expected.height < week.height / 2
    assert (
        expected["alerted_at"] != schedule.of_each(schedule.decision_time, expected, policy)
    ).any()

    clock.freeze(start)
    with clock.govern(business).serve() as server:
        service = OrderSystem(server.url, business.admin_key)
        feed = replay.FeedSender(service, week, events.join(week, on="order_id", how="semi"))
        for moment in sorted({*week["ordered_at"], *looks["at"]}):
            # Outcomes may be a little ahead of the clock, so they arrive before the look is due.
            clock.freeze(moment - 30 * SECOND)
            feed.post_through(moment)
            server.ops.get("/policy")
            clock.freeze(moment)
            service.predict(replay.orders_of(week.filter(moment == PLACED), history.fields))
            watcher.look_at_due_orders(business.installation)
    raised = business.sql("SELECT order_id, created_at FROM alerts")
    assert sorted(raised) == sorted(expected.select("order_id", "alerted_at").rows())
