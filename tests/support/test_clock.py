from app.domain import times
from tests.support.orders import at, risky


def test_the_test_and_a_server_and_its_workers_all_follow_the_clock(clock, business, model_folder):
    clock.freeze(start := times.now() + 30 * times.DAY)
    with clock.govern(business).adopt(model_folder).serve() as server:
        server.ops.post("/predict", json=risky()).raise_for_status()
        assert business.sql("SELECT created_at FROM alerts") == [(start,)]
        # A worker process records outcomes, and refuses a watermark that is ahead of its clock.
        outcomes = {"outcomes": [], "complete_through": at(60)}
        assert server.ops.post("/outcomes", json=outcomes).status_code == 422
        clock.advance(times.HOUR)
        assert server.ops.post("/outcomes", json=outcomes).status_code == 200
    assert times.now() == start + times.HOUR
