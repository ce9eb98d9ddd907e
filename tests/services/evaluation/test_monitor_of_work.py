"""The findings about calls, arrival times and tracking events, as time really passes."""

import polars as pl
import pytest

from app.domain import monitor_rules, times
from app.domain.events import EVENTS_SCHEMA
from app.domain.times import DAY, HOUR, MINUTE
from app.services.evaluation import monitor
from app.services.watching import events
from app.services.webhooks import subscriptions
from tests.support.receivers import Receiver

CODES = {"alerts_unworked", "born_expired", "events_stopped"}


@pytest.fixture
def shop(shop, model_folder):
    shop.business.adopt(model_folder)
    return shop


def found(shop):
    return [each for each in monitor.check(shop.installation).findings if each.code in CODES]


def codes(shop):
    return [finding.code for finding in found(shop)]


def alert_daily(shop, days):
    for _ in range(days):
        shop.wait(24)
        alerts = shop.place(*[0.9] * 5)
    return alerts


def test_alerts_that_nobody_works_are_found_after_longer_than_a_weekend(shop):
    alert_daily(shop, 4)
    assert codes(shop) == []
    alerts = alert_daily(shop, 1)
    [finding] = found(shop)
    assert "any of the 25 alerts" in finding.message
    shop.call(alerts[0], "no_answer")
    assert codes(shop) == []


def test_weeks_of_replayed_alerts_with_no_call_are_found_too(shop):
    for days_ago in range(1, 50):
        shop.place(0.9, placed_at=times.now() - days_ago * DAY)
    assert codes(shop) == ["alerts_unworked"]


def test_nobody_need_record_calls_in_shadow_or_behind_a_webhook(shop):
    shop.set(shadow=True)
    alert_daily(shop, 5)
    assert codes(shop) == []
    shop.set(shadow=False)
    with Receiver() as receiver:
        subscriptions.subscribe(
            shop.business.database, subscriptions.Subscription(url=receiver.url)
        )
    alert_daily(shop, 5)
    assert codes(shop) == []


def test_utc_sent_with_no_offset_is_found(shop):
    for _ in range(12):
        shop.clock.advance(20 * MINUTE)
        shop.place(0.9, placed_at=times.now() - 7 * HOUR)
    [finding] = found(shop)
    assert (finding.code, finding.values) == ("born_expired", {"share": "100%", "hours": "7.0"})


def test_expected_cells_leave_out_orders_that_wait_and_use_own_prices(shop):
    shop.place(0.01, prices={"cost_fn": 100_000})
    shop.set(notice_minutes=60)
    shop.place(0.5, hours=10)
    expected = monitor.check(shop.installation).expected
    assert (expected.orders, expected.waiting, expected.cost.value) == (1, 1, 1000)


def work(shop, hours, *, sends=True, watermark=True, step=2):
    """Orders come all day. Their events happen only from 08:00 to 18:00."""
    for _ in range(hours // step):
        orders = shop.place(*[0.01] * 25)
        shop.clock.advance(step * HOUR)
        now = times.now()
        is_daytime = 8 < times.wall_clock([now], "Asia/Ho_Chi_Minh")[0] % DAY // HOUR <= 18
        rows = [(order, "packed", now - MINUTE) for order in orders if sends and is_daytime]
        sent = pl.DataFrame(rows, EVENTS_SCHEMA, orient="row")
        events.record(shop.business.database, sent, now if watermark else None)


@pytest.mark.parametrize("watermark_moves", [True, False])
def test_a_stopped_event_feed_is_found_but_a_night_is_not(shop, watermark_moves):
    work(shop, 44)
    assert codes(shop) == []
    work(shop, 4)
    assert codes(shop) == []
    work(shop, 8, sends=False, watermark=watermark_moves)
    assert codes(shop) == ["events_stopped"]
    work(shop, 16)
    assert codes(shop) == []


def test_a_feed_with_no_watermark_may_be_a_nightly_one(shop):
    work(shop, 48, watermark=False, step=6)
    work(shop, 30, sends=False, watermark=False, step=6)
    assert codes(shop) == []
    work(shop, 18, sends=False, watermark=False, step=6)
    assert codes(shop) == ["events_stopped"]


def test_a_business_with_no_events_has_no_feed_to_stop(shop):
    work(shop, 72, sends=False, step=12)
    assert codes(shop) == []


@pytest.mark.parametrize(("unalerted_score", "is_found"), [(0.03, False), (0.12, True)])
def test_only_an_error_that_is_large_beside_all_late_orders_is_miscalibration(
    unalerted_score, is_found
):
    # Each day, 50 alerted orders are late, and one of 200 others. The model expects 6, or 24.
    day = [(True, True, 1.0)] * 50 + [(n == 0, False, unalerted_score) for n in range(200)]
    rows = [(*order, False, n * DAY) for n in range(14) for order in day]
    columns = ["y_true", "y_pred", "y_score", "short_notice", "promised_at"]
    orders = pl.DataFrame(rows, columns, orient="row")
    assert bool(list(monitor_rules.of_calibration(orders))) == is_found


@pytest.mark.parametrize(("last_working_day", "is_found"), [(18, False), (15, True)])
def test_a_weekend_with_no_events_is_no_stopped_feed(last_working_day, is_found):
    # Day 0 is a Monday, so day 18 is a Friday. Orders come every day, and events on weekdays.
    working_days = [day for day in range(last_working_day + 1) if day % 7 < 5]
    sent = [day * DAY + n * MINUTE for day in working_days for n in range(600, 1000)]
    now = (last_working_day + 3) * DAY
    findings = monitor_rules.of_events(
        pl.DataFrame({"ordered_at": range(0, now, 10 * MINUTE)}),
        last_event=sent[-1],
        watermark=now,
        stride=HOUR,
        window=HOUR,
        has_at_least=lambda count, p: sum(p.start <= at < p.end for at in sent) >= count,
    )
    assert bool(list(findings)) == is_found
