import polars as pl
import pytest

from app.domain import times
from app.domain.calls import Seat
from app.domain.orders import Order
from app.domain.times import HOUR
from app.services.admin import policy
from app.services.calls import results
from app.services.checkout import deciding
from app.services.checkout.scoring import ScoredOrder
from app.services.evaluation import report
from app.services.outcomes import recording
from app.services.watching import watcher
from tests.support.orders import ZONE

_OUTCOMES = {"order_id": pl.String, "delivered_at": pl.Int64, "cancelled_at": pl.Int64}


class Shop:
    """The services in this process, with given scores. It starts at ten on Monday 1 March."""

    def __init__(self, business, clock):
        self.business, self.clock = business, clock
        self._placed = 0
        clock.freeze(times.parse_time("2027-03-01T10:00", ZONE))

    @property
    def installation(self):
        return self.business.installation

    def set(self, **changes):
        policy.change(self.business.database, changes, by="test")

    def place(self, *probabilities, hours=2, placed_at=None, **more):
        """The ids of new orders, which are promised that many hours after they were placed."""
        placed_at, scored = placed_at or times.now(), []
        for probability in probabilities:
            self._placed += 1
            order = Order(
                order_id=f"A-{self._placed:04}",
                ordered_at=placed_at,
                promised_at=placed_at + round(hours * HOUR),
                fields={},
                **more,
            )
            scored.append(ScoredOrder(order, probability, "given", warnings=[]))
        deciding.store(self.installation, scored)
        return [each.order.order_id for each in scored]

    def look(self, probabilities):
        """The watcher's look at orders that are due."""
        looks = pl.DataFrame(
            [(order_id, p, "given", None) for order_id, p in probabilities.items()],
            ["order_id", "late_probability", "model_version", "simulated_at"],
            orient="row",
        )
        watcher.store_looks(self.installation, looks)

    def call(self, order_id, *outcomes, agent="a", **more):
        for outcome in outcomes:
            self.clock.advance(times.SECOND)
            results.resolve(self.installation, order_id, Seat(agent), outcome, **more)

    def end(self, *, delivered=(), cancelled=()):
        now = times.now()
        rows = [*((each, now, None) for each in delivered), *((c, None, now) for c in cancelled)]
        recording.record(self.installation, pl.DataFrame(rows, _OUTCOMES, orient="row"), now)

    def wait(self, hours):
        """Outcomes are complete afterwards, so an order that is past its promise is late."""
        self.clock.advance(round(hours * HOUR))
        self.end()

    def report(self, **query):
        return report.report(self.installation, report.ReportQuery(**query))


@pytest.fixture
def shop(business, clock):
    return Shop(business, clock)


@pytest.fixture
def shop_on_each_database(new_business, clock):
    return Shop(new_business(), clock)
