from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from app.demo.simulation import as_history, events_of, simulate
from app.domain.costs import Costs
from app.domain.events import no_events
from app.domain.times import DAY, MINUTE, SECOND
from app.ml.features.snapshot import Snapshot
from app.ml.scoring.scorer import TrainedScorer
from app.ml.training.event_selection import MOST_NAMES, useful_names
from app.ml.training.fitting import fit

COSTS = Costs()
PLACED, PROMISED, DELIVERED = pl.col("ordered_at"), pl.col("promised_at"), pl.col("delivered_at")
NO_TIME = pl.lit(None, pl.Int64)


def with_events(first_day, days):
    orders = simulate(first_day, days)
    return replace(as_history(orders), events=events_of(orders))


@pytest.fixture(scope="module")
def history():
    return with_events(date(2026, 3, 1), 21)


@pytest.fixture(scope="module")
def scorer(history):
    return TrainedScorer(fit(history, COSTS).pipeline)


@pytest.fixture(scope="module")
def later():
    return with_events(date(2026, 4, 1), 14)


def looks_at(history, share):
    """The orders that are still open at this share of their window."""
    as_of = PLACED + ((PROMISED - PLACED) * share).cast(pl.Int64)
    looks = history.frame.with_columns(late=history.is_late(), as_of=as_of, events_through=as_of)
    return looks.filter(DELIVERED.is_null() | (as_of < DELIVERED))


def in_bulk(scorer, history, looks, events=None):
    events = history.events if events is None else events
    return scorer.outlook_frame(looks, events, history.frame, history.watermark, arrival=True)


def blind(scorer, looks, events):
    return scorer.outlook(looks, events, [None] * looks.height, arrival=True)


def cost(looks, probabilities):
    alert, late = (
        np.asarray(probabilities) >= COSTS.cost_optimal_threshold,
        looks["late"].to_numpy(),
    )
    return COSTS.cost(tp=(alert & late).sum(), fp=(alert & ~late).sum(), fn=(~alert & late).sum())


def test_when_an_order_is_placed_its_outlook_is_checkouts_probability(scorer, later):
    looks = looks_at(later, 0)
    expected = scorer.score_frame(looks, later.frame, later.watermark)
    assert in_bulk(scorer, later, looks)["late_probability"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_later_look_costs_less_than_checkout_and_than_alerting_on_all(scorer, later, share):
    looks = looks_at(later, share)
    checkout = cost(looks, scorer.score_frame(looks, later.frame, later.watermark))
    found = in_bulk(scorer, later, looks)["late_probability"]
    assert cost(looks, found) < min(checkout, cost(looks, np.ones(looks.height)))
    assert found.mean() == pytest.approx(looks["late"].mean(), abs=0.04)
    assert looks.filter(found >= 0.98)["late"].not_().sum() <= 1 + 0.02 * (found >= 0.98).sum()


@pytest.mark.parametrize("share", [0, 0.7, 1.1])
def test_half_arrive_by_the_expected_time_and_nine_in_ten_by_the_later_one(scorer, later, share):
    looks = looks_at(later, share)
    found = looks.hstack(in_bulk(scorer, later, looks))
    assert (found["as_of"] <= found["expected_at"]).all()
    assert (found["expected_at"] <= found["expected_by"]).all()
    assert 0.42 < (found["delivered_at"] <= found["expected_at"]).mean() < 0.58
    assert 0.85 < (found["delivered_at"] <= found["expected_by"]).mean() < 0.96
    assert (
        (found["late_probability"] > 0.5) == (found["expected_at"] > found["promised_at"])
    ).mean() > 0.99


def test_bulk_equals_stored_snapshots_and_a_look_is_the_same_alone(scorer, later):
    looks = pl.concat([looks_at(later, share)[-400::10] for share in (0.2, 0.7, 1.05)])
    moments = [scorer.plan.as_of(at, later.watermark) for at in looks["as_of"]]
    taken = scorer.snapshots(later.frame, moments, later.events)
    snapshots = [Snapshot.from_bytes(each.to_bytes()) for each in taken]
    together = scorer.outlook(looks, later.events, snapshots, arrival=True)
    assert_frame_equal(together, in_bulk(scorer, later, looks), check_exact=True)
    for place in range(0, looks.height, 9):
        alone = scorer.outlook(looks[place], later.events, [snapshots[place]], arrival=True)
        assert alone.row(0) == together.row(place)


def test_a_snapshot_needs_only_its_lookback_and_the_events_known_by_then(scorer, history):
    moments = list(range(history.watermark - 2 * DAY, history.watermark, 335 * MINUTE))
    together = scorer.snapshots(history.frame, moments, history.events)
    for moment, expected in zip(moments, together, strict=True):
        known = history.known_at(moment)
        past = known.frame.filter(moment - scorer.plan.lookback <= PLACED)
        assert scorer.snapshots(past, [moment], known.events)[0].to_bytes() == expected.to_bytes()


def test_nothing_after_a_look_changes_it(scorer, later):
    cut = later.frame["ordered_at"][3000]
    looks = looks_at(later, 0.6).filter(pl.col("as_of") < cut)
    before = in_bulk(scorer, later.known_at(cut), looks)
    assert_frame_equal(before, in_bulk(scorer, later, looks), check_exact=True)


def test_repeats_disorder_and_unknown_names_change_nothing(scorer, later):
    events, looks = later.events, looks_at(later, 0.7)[:1000]
    noisy = pl.concat(
        [
            events,
            events.with_columns(pl.col("at") + MINUTE),
            events.with_columns(pl.col("at") - 30 * DAY),
            events.with_columns(event=pl.lit("invented")),
            events.with_columns(pl.col("order_id") + " unknown"),
        ]
    ).sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(in_bulk(scorer, later, looks, noisy), in_bulk(scorer, later, looks))


def test_a_missing_event_is_bad_news_only_under_a_fresh_watermark(scorer, later):
    looks = looks_at(later, 0.8)
    stuck = blind(scorer, looks, no_events())["late_probability"]
    assert stuck.mean() > 0.85
    for watermark in (NO_TIME, pl.col("as_of") - DAY):
        unknown = looks.with_columns(events_through=watermark)
        found = in_bulk(scorer, later, unknown, no_events())["late_probability"]
        assert found.mean() == pytest.approx(looks["late"].mean(), abs=0.06)
        assert cost(looks, in_bulk(scorer, later, unknown)["late_probability"]) < cost(looks, found)


def test_an_order_far_beyond_its_usual_duration_does_not_look_safe(scorer, later):
    order = later.frame[[0]].with_columns(distance_km=1.0, promised_at=PLACED + 300 * MINUTE)
    looks = pl.concat(
        order.with_columns(as_of=PLACED + minutes * MINUTE, events_through=NO_TIME)
        for minutes in (10, 280, 299, 301)
    )
    early, stuck, last, overdue = blind(scorer, looks, no_events())["late_probability"]
    assert early < 0.05
    assert 0.5 < stuck < last < overdue == 1


def test_an_order_that_may_never_come_has_no_latest_time(history):
    lost = pl.int_range(pl.len()) % 10 == 0
    small = replace(
        history, frame=history.frame[:3000].with_columns(pl.when(~lost).then(DELIVERED))
    )
    scorer = TrainedScorer(fit(replace(small, events=no_events()), COSTS).pipeline)
    at_first, overdue = (blind(scorer, looks_at(small, s), no_events()) for s in (0, 2))
    assert at_first["expected_by"].is_null().mean() < 0.05
    assert overdue["expected_by"].is_null().mean() > 0.9


@pytest.mark.parametrize("early", [0, -MINUTE, 30 * SECOND, 20 * MINUTE])
def test_an_event_that_repeats_the_delivery_is_not_used(history, early):
    copies = history.frame.select("order_id", event=pl.lit("closed"), at=DELIVERED - early)
    names = useful_names(history.frame, pl.concat([history.events, copies]), 60 * MINUTE)
    assert names == ["packed", "picked_up"]


def test_a_model_uses_a_bounded_number_of_names(history):
    many = history.events.with_columns(event=(pl.int_range(pl.len()) % 40).cast(pl.String))
    assert len(useful_names(history.frame, many, 60 * MINUTE)) == MOST_NAMES


def test_a_period_before_events_were_recorded_does_not_weaken_them(history, later):
    since = history.frame["ordered_at"][history.frame.height * 2 // 3]
    partly = replace(
        history, frame=history.frame[::2], events=history.events.filter(pl.col("at") > since)
    )
    scorer = TrainedScorer(fit(partly, COSTS).pipeline)
    assert blind(scorer, looks_at(later, 0.8), no_events())["late_probability"].mean() > 0.85


@pytest.mark.parametrize(("orders", "fields"), [(130, 7), (400, 7), (900, 0), (3000, 0)])
def test_a_small_history_gives_a_sane_outlook(history, later, orders, fields):
    small = replace(history, frame=history.frame[:orders], fields=history.fields[:fields])
    fitted, looks = fit(small, COSTS), looks_at(later, 0.8)
    for scorer in (TrainedScorer(fitted.pipeline), fitted.trial):
        found = in_bulk(scorer, later, looks)
        assert cost(looks, found["late_probability"]) <= 1.1 * cost(looks, np.ones(looks.height))
        assert (found["expected_at"] >= looks["as_of"]).all()


def test_no_looks_give_no_rows(scorer, later):
    none = looks_at(later, 0).clear()
    assert blind(scorer, none, no_events()).shape == in_bulk(scorer, later, none).shape == (0, 3)


def test_a_history_of_labels_cannot_look_again(history, later):
    frame = history.frame.with_columns(is_late=history.labels(), delivered_at=NO_TIME)[:2000]
    scorer = TrainedScorer(fit(replace(history, frame=frame, has_durations=False), COSTS).pipeline)
    found = blind(scorer, looks := looks_at(later, 0.8), later.events)
    assert not scorer.can_look_again
    assert found["late_probability"].to_list() == scorer.score_frame(looks, looks, None).tolist()
    assert found["expected_at"].is_null().all()
