import asyncio

import orjson
import pytest

from app.api.server.lane import Lane
from app.bootstrap import Runtime
from app.domain import times
from tests.support.orders import past, safe


class Call:
    request_id, started = b"test", 0

    def __init__(self, order, answered):
        self.order, self.body, self.answered = order, orjson.dumps(order), answered

    def reply(self, head, body):
        self.answered.put_nowait((self.order["order_id"], int(head.split()[1])))


@pytest.fixture
def post_together(business, model_folder):
    """The id and the status of each order, in the order of the answers."""
    runtime = Runtime(business.adopt(model_folder).installation.settings)

    async def post(orders):
        runtime.catch_up()
        lane, answered = Lane(runtime), asyncio.Queue()
        for order in orders:
            lane.join(Call(order, answered))
        return [await answered.get() for _ in orders]

    yield lambda *orders: asyncio.run(post(orders))
    runtime.stop()


def test_an_order_that_cannot_be_stored_fails_no_other_caller(business, post_together):
    business.sql(
        "CREATE TRIGGER refuse BEFORE INSERT ON orders WHEN new.order_id = 'cursed' "
        "BEGIN SELECT RAISE(ABORT, 'a fault that lasts'); END"
    )
    answers = post_together(*(safe(order_id=name) for name in ("a", "b", "cursed", "c")))
    assert dict(answers) == {"a": 200, "b": 200, "cursed": 500, "c": 200}
    assert business.sql("SELECT count(decided_at) FROM orders") == [(3,)]


def test_an_order_from_the_past_keeps_no_live_order_waiting(business, post_together):
    business.sql("UPDATE state SET watermark = :then", then=times.now() - times.DAY)
    answers = post_together(past(safe(order_id="old"), 48), safe(order_id="live"))
    assert answers == [("live", 200), ("old", 200)]
