"""A wall clock that is wrong for a while. Most of these tests play the servers in this process."""

import pytest

from app.domain import times
from app.domain.calls import Seat
from app.domain.times import DAY, HOUR, MINUTE
from app.services.admin.timekeeping import Timekeeper
from app.services.calls import erasing, queue
from app.services.outcomes import expiry
from app.services.shared import conditions, watermarks
from app.services.shared.watermarks import WatermarkCorrection
from tests.services.watching.test_watcher import Shop
from tests.support.installations import Business, eventually
from tests.support.orders import at, risky, safe


class TimedShop(Shop):
    def __init__(self, business, clock):
        super().__init__(business, clock)
        self.restart()
        self.post_outcomes()

    def restart(self):
        self.timekeeper = Timekeeper()
        self.move_clock(0)

    def move_clock(self, by):
        self.clock.advance(by)
        self.timekeeper.check(self.installation)

    def delete_what_is_old(self):
        erasing.erase_expired_contacts(self.installation)
        expiry.delete_unmatched(self.business.database)

    def rows(self, query):
        return sorted(map(tuple, self.business.sql(query)))


@pytest.fixture
def shop(new_business, clock, model_folder):
    clock.freeze()
    business = new_business().adopt(model_folder)
    yield TimedShop(business, clock)
    business.database.close()


def test_what_the_watcher_did_under_a_fast_clock_is_done_again_at_the_right_time(shop):
    shop.set(threshold=0)
    start = times.now()
    for order_id, minutes in (("dropped", 60), ("early", 125), ("taken", 125)):
        shop.place(order_id, promised_at=at(minutes))
    # The clock is back before the timekeeper has seen it move.
    assert shop.wait(120) == 2
    queue.claim(shop.installation, "taken", Seat("An"))
    shop.move_clock(-120 * MINUTE)

    assert shop.installation.state.watermark == start
    assert shop.rows("SELECT order_id, decided_at FROM final_decisions") == [("taken", start)]
    lease = start + shop.installation.policy.lease_minutes * MINUTE
    alerts = "SELECT order_id, closed_reason, created_at, lease_expires_at FROM alerts"
    assert shop.rows(alerts) == [("early", "withdrawn", start, None), ("taken", None, start, lease)]

    shop.wait(50)
    shop.wait(65)
    decided = [("dropped", start + 50 * MINUTE), ("early", start + 115 * MINUTE), ("taken", start)]
    assert shop.rows("SELECT order_id, decided_at FROM final_decisions") == decided
    assert shop.rows("SELECT status FROM alerts WHERE order_id = 'early'") == [("open",)]


def test_an_early_decision_not_to_alert_is_taken_back_and_uses_up_no_call(shop):
    shop.set(threshold=0, daily_capacity=1)
    for order_id in "AB":
        shop.place(order_id, promised_at=at(125))
    assert shop.wait(120) == 1
    shop.move_clock(-120 * MINUTE)
    assert shop.rows("SELECT watch FROM orders WHERE watch IS NOT NULL") == [("waiting",)] * 2
    assert shop.wait(120) == 1
    assert shop.rows("SELECT count(*) FROM alerts WHERE status = 'open'") == [(1,)]


def test_a_slow_clock_takes_back_no_decision_however_long_it_lasts(shop):
    shop.set(threshold=0, notice_minutes=116)
    shop.place("A")
    assert shop.wait(5) == 1
    shop.move_clock(0)
    watermark, decisions = times.now(), shop.rows("SELECT * FROM final_decisions")
    shop.move_clock(-40 * DAY)
    assert shop.installation.state.watermark == watermark
    for _ in range(15):
        shop.move_clock(5 * MINUTE)
    assert shop.rows("SELECT * FROM final_decisions") == decisions


def test_nothing_is_deleted_until_a_new_time_has_lasted_an_hour_restarts_or_not(shop):
    shop.place("A", contact={"phone": "0901234567"})
    shop.post_outcomes(("never placed", times.now(), None))
    kept = "SELECT order_id FROM orders WHERE contact IS NOT NULL OR ordered_at IS NULL"
    shop.clock.advance(40 * DAY)
    for _ in range(12):
        shop.delete_what_is_old()
        shop.restart()
        shop.clock.advance(5 * MINUTE)
    assert shop.rows(kept) == [("A",), ("never placed",)]
    shop.move_clock(0)
    shop.delete_what_is_old()
    assert shop.rows(kept) == []


def test_a_replica_whose_clock_is_wrong_gives_way_and_takes_over_if_left_alone(shop):
    shop.place("A", contact={"phone": "0901234567"})
    right, wrong = shop.timekeeper, Timekeeper()
    for _ in range(20):
        shop.clock.advance(40 * DAY)
        wrong.check(shop.installation)
        shop.delete_what_is_old()
        shop.move_clock(5 * MINUTE - 40 * DAY)
    assert (right.is_outvoted, wrong.is_outvoted) == (False, True)
    assert shop.order("A").contact
    shop.clock.advance(40 * DAY)
    for _ in range(12):
        wrong.check(shop.installation)
    assert not wrong.is_outvoted


def test_snapshots_from_beyond_a_corrected_watermark_are_forgotten(shop):
    start, version = times.now(), shop.installation.state.model_version
    shop.wait(120, look=False)
    [(latest,)] = shop.rows("SELECT max(as_of) FROM snapshots")
    assert latest > start
    assert conditions.load(shop.installation, version, [latest])
    watermarks.correct(shop.installation, WatermarkCorrection(outcomes=times.to_text(start)))
    assert shop.rows("SELECT max(as_of) FROM snapshots") <= [(start,)]
    assert not shop.installation.snapshots.get(version, [latest])


def test_a_correction_watches_again_what_a_long_lasting_wrong_clock_dropped(shop):
    shop.set(threshold=0)
    shop.place("A", promised_at=at(60))
    shop.wait(120)
    shop.clock.advance(-120 * MINUTE)
    watermarks.correct(shop.installation, WatermarkCorrection(outcomes=None))
    assert shop.wait(50) == 1


def test_a_server_recovers_by_itself_from_a_restart_with_a_fast_clock(
    tmp_path, clock, model_folder
):
    business = clock.govern(Business(tmp_path)).adopt(model_folder)

    def post_watermarks(server):
        for feed in ("outcomes", "events"):
            server.ops.post(f"/{feed}", json={feed: [], "complete_through": at(0)})
        return server.ops.get("/watermarks").json()

    with business.serve() as server:
        server.ops.post("/predict", json=risky(order_id="A", contact={"phone": "0901234567"}))
        server.ops.post("/predict", json=safe())
        true_watermarks = post_watermarks(server)
        eventually(lambda: business.sql("SELECT 1 FROM clock"))
    clock.offset(40 * DAY + 2 * HOUR)
    with business.serve() as server:
        assert post_watermarks(server) != true_watermarks
        eventually(lambda: server.ops.get("/alerts/A").json()["closed_reason"] == "expired")
        erasing.erase_expired_contacts(business.installation)
        clock.offset(0)
        eventually(lambda: server.ops.get("/watermarks").json() == true_watermarks)
        eventually(lambda: server.ops.get("/alerts/A").json()["status"] == "open")
        assert server.ops.get("/orders/A").json()["contact"] == {"phone": "0901234567"}
        assert server.ops.get("/report").json()["late"] == 0
    assert "Traceback" not in server.log()
