"""Orders from the past, and a watermark that moves while orders are under way."""

import asyncio

import polars as pl
import pytest

from app.client.replay import orders_of
from app.demo import simulation
from app.domain import times
from app.domain.times import HOUR
from app.errors import Overloaded
from app.services.checkout import backlog
from app.services.outcomes import recording
from tests.support.orders import as_file, recent_orders, risky, safe

NO_OUTCOMES = pl.DataFrame(
    schema={"order_id": pl.String, "delivered_at": pl.Int64, "cancelled_at": pl.Int64}
)


@pytest.fixture
def old(business, checkout, history_file):
    """New orders from the last two weeks of the imported history."""
    business.run("import", history_file)
    business.live.refresh()
    frame = recent_orders(14, ending_days_ago=11, seed=5).sample(250, shuffle=True, seed=0)
    return frame.with_columns(order_id="old-" + pl.col("order_id"))


def sent(frame):
    return list(orders_of(frame, simulation.FIELDS))


def probabilities(answers):
    return [answer.late_probability for answer in answers]


def move_watermark(business, to):
    recording.record(business.installation, NO_OUTCOMES, to)


async def together(checkout, orders):
    return [each for [each] in await asyncio.gather(*(checkout.answer([o]) for o in orders))]


def test_old_orders_get_the_probability_that_the_score_command_gives(
    business, checkout, worker, run, old, monkeypatch
):
    monkeypatch.setattr(backlog, "_PAUSE_SECONDS", 1000)
    file = as_file(old, business.folder / "old.parquet")
    pl.read_parquet(file).drop("delivered_at").write_parquet(file)
    business.run("score", file, "--out", scored := business.folder / "scored.parquet")
    expected = pl.read_parquet(scored)["late_probability"].to_list()
    blind = checkout.model.score_alone(simulation.as_history(old).frame.to_dicts())
    assert (abs(blind - expected) > 1e-6).mean() > 0.9

    orders = sent(old)
    assert probabilities(run(together(checkout, orders[:100]))) == expected[:100]
    assert worker.calls == 1
    # The batch is stored in pieces, and a bad order keeps its place among them.
    answers = run(checkout.answer([*orders[100:220], {"order_id": "bad"}, *orders[220:]]))
    assert answers.pop(120).status == 422
    assert probabilities(answers) == expected[100:]
    assert business.sql("SELECT count(decided_at) FROM orders") == [(250,)]


def test_a_crowded_period_needs_the_worker_only_at_first(checkout, worker, run, old, monkeypatch):
    monkeypatch.setattr(backlog, "_PAUSE_SECONDS", 1000)
    crowd = sent(old[0]) * 100
    first, second = (run(checkout.answer(crowd, dry_run=True)) for _ in range(2))
    assert probabilities(first) == probabilities(second)
    assert worker.calls == 1


def test_after_a_pause_the_past_is_read_again(business, checkout, run, old, monkeypatch):
    monkeypatch.setattr(backlog, "_PAUSE_SECONDS", 0)
    before = run(checkout.answer(sent(old[:5]), dry_run=True))
    business.sql("UPDATE orders SET delivered_at = delivered_at + :delay", delay=HOUR // 6)
    after = run(checkout.answer(sent(old[:5]), dry_run=True))
    assert probabilities(before) != probabilities(after)


def test_a_live_order_waits_for_no_batch_from_the_past(business, checkout, run, old):
    move_watermark(business, times.now())
    business.live.refresh()

    async def live_order_during_a_batch():
        batch = asyncio.create_task(checkout.decide(checkout.read(sent(old))))
        await checkout.answer([safe(order_id="live")])
        await batch

    run(live_order_during_a_batch())
    first = "SELECT order_id FROM orders WHERE decided_at IS NOT NULL ORDER BY id LIMIT 1"
    assert business.sql(first) == [("live",)]


def test_past_the_limit_another_batch_from_the_past_is_refused(checkout, run, old, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_ORDERS_WAITING", 200)

    async def two_batches():
        batches = (checkout.decide(checkout.read(sent(old))) for _ in range(2))
        return await asyncio.gather(*batches, return_exceptions=True)

    first, second = run(two_batches())
    assert len(first) == 250
    assert isinstance(second, Overloaded)
    assert run(checkout.answer(sent(old))) == first


def test_a_new_watermark_leaves_old_orders_as_they_were_read(business, checkout, old):
    job, live_job = checkout.read(sent(old)), checkout.read([safe()])
    move_watermark(business, times.now())
    assert job.holds_under(business.installation)
    assert not live_job.holds_under(business.installation)


def test_a_live_order_gets_the_conditions_of_a_watermark_that_came_before_it_was_stored(
    business, checkout, worker, run, old
):
    placed = business.installation.state.conditions_watermark + 2 * HOUR
    order = risky(ordered_at=times.to_text(placed), promised_at=times.to_text(placed + 2 * HOUR))
    [blind] = run(checkout.answer([order], dry_run=True))
    job = checkout.read([order])
    move_watermark(business, placed)

    [stored] = run(checkout.decide(job))
    [expected] = run(checkout.answer([order], dry_run=True))
    assert stored.late_probability == expected.late_probability != blind.late_probability
    assert worker.calls == 0
