import pytest

from app.domain import times
from app.domain.calls import Seat
from app.domain.orders import Order
from app.domain.outcomes import Outcome
from app.services.admin import policy
from app.services.calls import orders, queue, results
from app.services.checkout import deciding
from app.services.checkout.scoring import ScoredOrder
from app.store import state
from app.store.orders import set_outcomes
from app.store.tables.base import metadata
from tests.support.installations import Business


class CallCentre:
    """The services in this process, on a clock that stands still. Scores are given, not made."""

    def __init__(self, business, clock):
        self.business, self.clock = business, clock
        self._placed = 0

    @property
    def installation(self):
        return self.business.installation

    def set(self, **changes):
        policy.change(self.business.database, changes, by="test")

    def place(
        self, probability=0.9, phone=None, *, hours=2, prices=None, order_id=None, fields=None
    ):
        self._placed += 1
        order = Order(
            order_id=order_id or f"A-{self._placed:04}",
            ordered_at=times.now(),
            promised_at=times.now() + round(hours * times.HOUR),
            fields=fields or {},
            contact=phone and {"phone": phone},
            prices=prices,
        )
        deciding.store(self.installation, [ScoredOrder(order, probability, "given", warnings=[])])
        return order.order_id

    def wait(self, minutes):
        self.clock.advance(minutes * times.MINUTE)

    def next(self, agent="a"):
        alert = queue.claim_next(self.installation, Seat(agent))
        return alert and alert.order_id

    def record(self, order_id, result, agent="a", **more):
        return results.resolve(self.installation, order_id, Seat(agent), result, **more)

    def amend(self, order_id, **changes):
        orders.amend(self.installation, order_id, orders.Amendment(**changes), by="checkout")

    def deliver(self, order_id):
        installation, outcomes = self.installation, {order_id: Outcome(delivered_at=times.now())}
        with installation.database.write() as connection:
            set_outcomes(connection, outcomes)
            queue.apply_outcomes(installation, connection, outcomes)

    def alert(self, order_id):
        with self.business.database.read() as connection:
            return queue.find(connection, order_id)


@pytest.fixture(scope="session")
def _unserved(new_business):
    return new_business()


@pytest.fixture
def centre(_unserved, clock):
    """It is ten o'clock on a Monday. The tests share a database, as a new one is slow to make."""
    clock.freeze(times.parse_time("2027-03-01T10:00", "Asia/Ho_Chi_Minh"))
    business = Business(_unserved.folder, _unserved.database_url)
    with business.database.write() as connection:
        for table in metadata.tables.keys() - {"state"}:
            which = "version > 1" if table == "policies" else "true"
            connection.exec_driver_sql(f"DELETE FROM {table} WHERE {which}")
        state.change(connection, priced_under=None, scheduled_under=None, swept_through=None)
        state.announce(connection)
    yield CallCentre(business, clock)
    business.database.close()
