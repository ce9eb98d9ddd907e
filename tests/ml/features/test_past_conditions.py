from datetime import date

import numpy as np
import polars as pl
import pytest

from app.demo.simulation import TIMEZONE, as_history, simulate
from app.domain.times import DAY, HOUR, day_start
from app.ml.features import past_conditions
from app.ml.features.past_conditions import PastConditions
from app.ml.features.rows import LIVE

START = day_start(date(2026, 4, 1), TIMEZONE)
WATERMARK = START + 16 * DAY
PLACED = pl.col("ordered_at")


@pytest.fixture(scope="module")
def past():
    """No outcomes came on the fourth day, so the conditions are unknown for a while."""
    frame = as_history(simulate(date(2026, 4, 1), 16)).frame
    is_silent = PLACED.is_between(START + 3 * DAY, START + 4 * DAY)
    return frame.with_columns(delivered_at=pl.when(~is_silent).then("delivered_at"))


class Asking:
    def __init__(self, scorer, past):
        self.scorer, self.past, self.reads = scorer, past, []
        self.conditions = PastConditions(scorer.features, self._read)

    def _read(self, period):
        self.reads.append(period)
        return self.past.filter(PLACED.is_between(period.start, period.end, closed="left"))

    def ask(self, orders, watermark=WATERMARK):
        """Checks the scores against those in bulk. Returns the rows, and any whole snapshots."""
        columns = orders.to_dict(as_series=False)
        moments = np.array([self.scorer.plan.as_of(at, watermark) for at in orders["ordered_at"]])
        own, whole = self.conditions.of_orders(columns, moments, watermark)
        scores, rows = self.scorer.score(columns, own.snapshots())
        assert scores.tolist() == self.scorer.score_frame(orders, self.past, watermark).tolist()
        return rows, whole


@pytest.mark.parametrize("common_values", [1, 10, 1000])
def test_old_orders_score_as_in_bulk_whichever_values_are_common(
    scorer, past, monkeypatch, common_values
):
    moments = scorer.plan.lookback // scorer.plan.step
    monkeypatch.setattr(past_conditions, "_CELLS_A_BLOCK", common_values * moments)
    orders = past.sample(300, shuffle=True, seed=common_values)
    orders[list(range(0, 300, 7)), "hub"] = "opened after training"
    rows, _ = Asking(scorer, past).ask(orders)
    assert set(rows[:, LIVE]) == {0, 1}


def test_the_past_is_read_once_and_again_only_for_moments_after_its_watermark(scorer, past):
    asking, noon = Asking(scorer, past), START + 9 * DAY + 12 * HOUR
    morning = past.filter(PLACED.is_between(noon - 2 * HOUR, noon))
    for orders in (morning[:5], morning[-5:], morning[:5]):
        asking.ask(orders, noon)
    assert len(asking.reads) == 1
    asking.ask(past.filter(PLACED.is_between(noon + HOUR, noon + 2 * HOUR)))
    assert len(asking.reads) == 2


def test_past_the_limit_on_memory_blocks_are_dropped_and_read_again(scorer, past, monkeypatch):
    monkeypatch.setattr(past_conditions, "_MOST_BYTES", 1)
    asking = Asking(scorer, past)
    for orders in (past[1000:1005], past[-5:], past[1000:1005]):
        asking.ask(orders)
    assert len(asking.reads) == 3


def test_a_crowded_period_gets_its_whole_snapshots_once(scorer, past):
    asking, order = Asking(scorer, past), past[4000]
    crowd = pl.concat([order] * 60)
    before, crowded, after = (asking.ask(crowd)[1] for _ in range(3))
    assert before == after == {}
    snapshot = crowded[scorer.plan.as_of(order["ordered_at"][0], WATERMARK)]
    served, _ = scorer.score(order.to_dict(as_series=False), [snapshot])
    assert snapshot.known
    assert served.tolist() == scorer.score_frame(order, past, WATERMARK).tolist()
