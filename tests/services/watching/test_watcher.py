"""The watcher in this process, on each database, with a clock that the test moves."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from app.domain import times
from app.domain.events import EVENTS_SCHEMA
from app.domain.times import MINUTE
from app.services.admin import policy
from app.services.calls import alerts, orders
from app.services.calls.orders import Amendment
from app.services.checkout import deciding
from app.services.checkout.scoring import ServingModel
from app.services.evaluation import report
from app.services.outcomes import recording
from app.services.watching import events, rescheduling, watcher
from app.services.webhooks import subscriptions
from tests.support.orders import ZONE, at, safe

OUTCOMES = {"order_id": pl.String, "delivered_at": pl.Int64, "cancelled_at": pl.Int64}


class Shop:
    """Orders that usually take 45 minutes are promised in 120, with a notice of 10."""

    def __init__(self, business, clock):
        self.business, self.clock = business, clock
        self.set(notice_minutes=10, cost_fn=800_000)

    @property
    def installation(self):
        return self.business.installation

    def set(self, **changes):
        policy.change(self.business.database, changes, by="test")

    def place(self, order_id, **changes):
        serving = ServingModel.of(self.installation.active_model())
        sent = safe(order_id=order_id, promised_at=at(120)) | changes
        read = serving.read([sent], self.installation.policy, times.now())
        return deciding.store(self.installation, serving.score(read, [None], ZONE))[0]

    def post_outcomes(self, *rows):
        frame = pl.DataFrame(rows, OUTCOMES, orient="row")
        recording.record(self.installation, frame, times.now(), nulls_retract=True)

    def wait(self, minutes, *, feed=True, look=True):
        self.clock.advance(minutes * MINUTE)
        if feed:
            self.post_outcomes()
        return watcher.look_at_due_orders(self.installation) if look else None

    def order(self, order_id):
        return orders.look_up(self.installation, order_id)

    def amend(self, order_id, **changes):
        orders.amend(self.installation, order_id, Amendment(**changes), by="test")

    def alerted(self):
        return sorted(order_id for (order_id,) in self.business.sql("SELECT order_id FROM alerts"))


TO_DUE = 110 - 10 / 60


@pytest.fixture
def shop(new_business, clock, events_model):
    clock.freeze()
    business = new_business().adopt(events_model)
    yield Shop(business, clock)
    business.database.close()


def test_an_order_that_looked_safe_and_then_sticks_alerts_once_by_its_decision_time(shop):
    shop.set(cost_fn=50_000)
    subscription = subscriptions.Subscription(url="http://127.0.0.1:9/", events=["alert.created"])
    subscriptions.subscribe(shop.business.database, subscription)
    answer, promise = shop.place("stuck"), times.now() + 120 * MINUTE
    shop.place("quick")
    assert (answer.alert, answer.held_back) == (False, None)
    assert shop.wait(40) == 0
    shop.post_outcomes(("quick", times.now(), None))

    assert shop.wait(TO_DUE - 40) == 1
    assert shop.wait(5) == 0
    stuck = shop.order("stuck")
    assert stuck.decision["late_probability"] == answer.late_probability < 0.05
    assert (stuck.final_decision.alert, stuck.final_decision.short_notice) == (True, False)
    assert stuck.final_decision.decided_at <= promise - 10 * MINUTE
    assert stuck.outlook.expected_at >= stuck.outlook.as_of == times.now()
    assert alerts.look_up(shop.installation, "stuck").reasons
    assert (shop.order("quick").final_decision, shop.order("quick").outlook) == (None, None)
    assert shop.alerted() == ["stuck"]
    assert shop.business.sql("SELECT count(*) FROM outbox") == [(1,)]


def test_a_silent_feed_makes_no_order_look_stuck(shop):
    shop.post_outcomes()
    answer = shop.place("A")
    assert shop.wait(TO_DUE, feed=False) == 0
    assert shop.order("A").final_decision.late_probability == answer.late_probability


def test_an_event_counts_from_its_own_time_and_silence_only_under_a_watermark(shop):
    for name in ("none", "early", "junk"):
        shop.place(name, promised_at=at(75))
    start = times.now()
    sent = [
        ("early", "packed", start + 25 * MINUTE),
        ("early", "picked_up", start + 44 * MINUTE),
        ("junk", "delivered", start + MINUTE),
        ("junk", "a_new_name", start + MINUTE),
    ]
    events.record(shop.business.database, pl.DataFrame(sent, EVENTS_SCHEMA, orient="row"))

    def risks():
        return [shop.order(name).outlook.late_probability for name in ("none", "early", "junk")]

    shop.wait(10, look=False)
    assert len(set(risks())) == 1
    shop.wait(35, look=False)
    unknown, picked_up, junk = risks()
    events.record(shop.business.database, pl.DataFrame(schema=EVENTS_SCHEMA), times.now())
    assert picked_up < unknown == junk < risks()[0]


def test_after_an_outage_only_orders_whose_promise_is_ahead_alert(shop):
    shop.place("passed", promised_at=at(100))
    shop.place("ahead")
    assert shop.wait(115) == 1
    assert shop.alerted() == ["ahead"]
    assert shop.order("ahead").final_decision.short_notice
    assert not watcher.has_work(shop.installation)
    shop.wait(10)
    figures = report.report(shop.installation, report.ReportQuery())
    assert (figures.confusion.tp, figures.confusion.fn) == (0, 2)


def test_a_longer_notice_brings_waiting_orders_forward_and_reopens_no_decision(shop):
    shop.set(threshold=1e-9)
    shop.place("near", promised_at=at(100))
    shop.place("far", promised_at=at(3000))
    assert shop.place("decided", promised_at=at(5)).alert
    proposed = shop.installation.policy.changed({"notice_minutes": 200})
    assert rescheduling.falling_due(shop.installation, proposed) == 1
    shop.set(notice_minutes=200)
    assert watcher.has_work(shop.installation)
    assert shop.wait(0) == 1
    assert shop.alerted() == ["decided", "near"]
    assert not watcher.has_work(shop.installation)


def test_a_shorter_notice_lets_orders_wait_longer_and_none_decides_them_at_once(shop):
    shop.set(notice_minutes=100, threshold=1e-9)
    assert shop.place("A").held_back == "waiting"
    shop.set(notice_minutes=10)
    assert shop.wait(25) == 0
    shop.set(notice_minutes=None)
    assert shop.wait(0) == 1
    assert not shop.order("A").final_decision.short_notice


def test_a_postponed_promise_alerts_at_once_and_one_moved_by_the_customer_ends_the_watch(shop):
    for name in ("postponed", "asked", "sooner"):
        shop.place(name)
    shop.amend("postponed", promised_at=at(500))
    shop.amend("asked", promised_at=at(500), at_customer_request=True)
    shop.amend("sooner", promised_at=at(100))
    assert shop.alerted() == ["postponed"]
    assert alerts.look_up(shop.installation, "postponed").promised_at == times.now() + 500 * MINUTE
    shop.amend("postponed", promised_at=at(600))
    shop.wait(TO_DUE)
    assert shop.alerted() == ["postponed", "sooner"]


def test_a_retracted_delivery_puts_the_order_back_under_watch(shop):
    shop.place("A")
    shop.post_outcomes(("A", times.now(), None))
    shop.wait(40)
    shop.post_outcomes(("A", None, None))
    assert shop.wait(TO_DUE - 40) == 1


def test_the_cap_goes_to_the_orders_with_most_at_stake(shop):
    shop.set(daily_capacity=2, threshold=0.01)
    for name, price in (("plain", None), ("vip", 3e6), ("dear", 2e6), ("cheap", 700_000)):
        shop.place(name, costs={"cost_fn": price})
    shop.wait(TO_DUE)
    assert shop.alerted() == ["dear", "vip"]
    assert shop.order("plain").final_decision.held_back == "capacity"


def test_the_control_group_is_fixed_at_checkout(shop):
    shop.set(control_share=1)
    shop.place("left alone")
    shop.set(control_share=0)
    shop.place("called")
    shop.wait(TO_DUE)
    assert shop.alerted() == ["called"]
    assert shop.order("left alone").final_decision.held_back == "control"


def test_shadow_decides_without_queuing_and_leaving_it_queues_nothing_decided(shop):
    shop.set(shadow=True)
    shop.place("decided")
    shop.place("waiting", promised_at=at(125))
    shop.wait(TO_DUE)
    assert shop.order("decided").final_decision.held_back == "shadow"
    shop.set(shadow=False)
    shop.wait(5)
    assert shop.alerted() == ["waiting"]


def test_watchers_that_race_raise_each_alert_once(shop):
    for number in range(40):
        shop.place(f"N{number}")
    shop.wait(TO_DUE, look=False)
    with ThreadPoolExecutor(3) as pool:
        raised = list(pool.map(watcher.look_at_due_orders, [shop.installation] * 3))
    assert sum(raised) == len(shop.alerted()) == 40
    assert shop.business.sql("SELECT count(*) FROM final_decisions") == [(40,)]


def test_a_model_that_cannot_be_loaded_leaves_checkouts_probability_to_decide(shop):
    shop.set(threshold=1e-9)
    answer = shop.place("A")
    shop.business.sql("UPDATE activations SET model_version = 'gone'")
    shop.set(lease_minutes=5)
    assert shop.wait(TO_DUE) == 1
    assert shop.order("A").final_decision.late_probability == answer.late_probability
