"""Fits the outlook, from looks at past orders at random moments while they were open."""

from dataclasses import replace

import numpy as np
import polars as pl

from app.domain.times import DAY, HOUR, wall_clock
from app.ml.data.plain import Floats, Ints, Rows
from app.ml.features.looks import BEST_GUESS, LINEAR, LookRows, Looks, share_left
from app.ml.features.regression import logistic
from app.ml.features.rows import LIVE, stretches
from app.ml.features.timeline import Timeline
from app.ml.scoring.classifier import Head
from app.ml.scoring.outlook import Outlook, interval_edges
from app.ml.training.examples import Examples, spread_over
from app.ml.training.learning import Candidate, long_enough
from app.ml.training.leg_fitting import FittedLegs, fit_legs

_MOST_LOOKS = 160_000
_MOST_LOOKS_AN_ORDER = 2
_MOST_LOOKS_FOR_ARRIVAL = 16_000
_FEWEST_LOOKS_FOR_ARRIVAL = 1000
_WITHOUT_CONDITIONS = 0.08
_WITHOUT_WATERMARK = 0.2
"""The shares of looks that are made to lack a feed, so that the model learns to do without it."""
_FEWEST_FOR_TREES = 5000
_PENALTY = 100
_DOUBTED_ORDERS, _MOST_DOUBT = 1000, 0.25
"""See `Outlook.doubt`. It falls as the history grows beyond this many orders."""
_LATE_TREES, _STAYING_TREES = 100, 25
_ROWS_A_TREE = 1200
_ALL_STEPS, _LONGEST_STEP = 13, 0.35
"""The learning rate is the first divided by the number of trees, up to the second."""
_BOOSTING = {"num_leaves": 16, "min_gain_to_split": 1, "feature_fraction": 0.35}


def fit_outlook(examples: Examples, checkout: Candidate, events: pl.DataFrame) -> Outlook | None:
    """None for a history without delivery times."""
    if (follow_up := examples.follow_up) is None:
        return None
    live, zone = checkout.features.conditions, checkout.features.encoder.timezone
    fitted = fit_legs(examples, events, live.plan if live else None)
    line, random = follow_up.timeline, np.random.default_rng(0)
    week, overrun = _week(line, zone), _overrun(line, fitted.legs.typical[0])
    order, elapsed = _moments(line, follow_up.followed, overrun, random)
    looks = _looks(examples, checkout, fitted, order, elapsed, random)
    trees = len(line.window) >= _FEWEST_FOR_TREES and long_enough(line, fitted.legs.typical[0])

    asked = ~np.isnan(examples.late[order]) & (looks.elapsed < looks.window)
    some = looks[asked]
    rows = LookRows(fitted.legs, some, week, zone).between(some.elapsed[None], some.window[None])
    late = _head(rows[0], y_true := examples.late[order[asked]], _LATE_TREES * trees)
    design = np.column_stack([np.ones(len(y_true)), share_left(some)])
    average = logistic(design, y_true=y_true, penalty=np.ones(2), offset=np.zeros(len(y_true)))[0]

    # An order that is still open counts in each interval that it was followed to the end of.
    most = min(_MOST_LOOKS_FOR_ARRIVAL, max(len(line.window) // 4, _FEWEST_LOOKS_FOR_ARRIVAL))
    sample = np.union1d(
        spread_over(len(order), most),
        np.flatnonzero(looks.elapsed >= 0.8 * looks.window)[::4][-most // 3 :],
    )
    some, order = looks[sample], order[sample]
    edges, duration = interval_edges(some, overrun), line.duration[order]
    since, until = edges[:-1], edges[1:]
    seen = (since < until) & (since < duration) & (until <= follow_up.known_for[order])
    rows = LookRows(fitted.legs, some, week, zone).between(since, until)[seen]
    staying = _head(rows, (until < duration)[seen].astype(float), _STAYING_TREES * trees)
    return Outlook(
        legs=fitted.legs,
        conditions=fitted.conditions,
        timezone=zone,
        week=week,
        overrun=overrun,
        late=late,
        average=average,
        doubt=min(_DOUBTED_ORDERS / (_DOUBTED_ORDERS + len(line.window)), _MOST_DOUBT),
        staying=staying,
    )


def _week(line: Timeline, zone: str) -> Floats:
    arrived = line[np.isfinite(line.duration)]
    clock = wall_clock(arrived.ordered_at + arrived.duration.astype(np.int64), zone)
    counts = np.bincount(clock % (7 * DAY) // HOUR, minlength=7 * 24) + 5
    return np.append(0, counts.cumsum() / counts.sum())


def _overrun(line: Timeline, typical: float) -> float:
    """The typical duration, unless late orders are often later than that."""
    overruns = (line.duration - line.window)[np.isfinite(line.duration)]
    return max(typical, float(np.quantile(np.append(overruns[overruns > 0], 0), 0.8)))


def _moments(
    line: Timeline, followed: Floats, overrun: float, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """Orders and times since they were placed, in order of time. Each order was open then.

    The times are drawn without regard to the outcome, and more of them late in the window, when
    few orders are still open. Some lie after the promise.
    """
    order = np.repeat(np.arange(len(followed)), 3 * _MOST_LOOKS_AN_ORDER)
    share = random.random(len(order)) ** 0.7
    overdue = overrun * np.exp(random.uniform(-4, 1.5, len(order)))
    window = line.window[order]
    elapsed = np.where(random.random(len(order)) < 0.1, window + overdue, share * window)
    kept = np.flatnonzero(elapsed < np.minimum(line.duration, followed)[order])
    kept = kept[spread_over(len(kept), min(_MOST_LOOKS, _MOST_LOOKS_AN_ORDER * len(followed)))]
    kept = kept[np.argsort(line.ordered_at[order[kept]] + elapsed[kept], kind="stable")]
    return order[kept], np.floor(elapsed[kept])


def _looks(
    examples: Examples,
    checkout: Candidate,
    fitted: FittedLegs,
    order: Ints,
    elapsed: Floats,
    random: np.random.Generator,
) -> Looks:
    assert examples.follow_up
    features, past, journeys = checkout.features, examples.follow_up.past, fitted.examples[order]
    orders, line = examples.orders[order], journeys.timeline
    rows = features.own(orders, examples.effects[order])
    shifts = np.zeros(journeys.spans.start.shape)
    if (live := features.conditions) and fitted.conditions:
        as_of = (line.ordered_at + elapsed.astype(np.int64)) // live.plan.step * live.plan.step
        known = live.known(past, as_of) & (random.random(len(order)) > _WITHOUT_CONDITIONS)
        for stretch in stretches(int(known.sum()), live):
            some = np.flatnonzero(known)[stretch]
            moments, hashes = as_of[some], live.keys.of(orders.parts[some])
            recent = past.between(moments[0] - live.plan.lookback, moments[-1])
            rows[some, features.own_width :] = live.at(recent, moments, hashes)
            rows[some, LIVE] = 1
            shifts[some] = fitted.conditions.shifts(
                fitted.legs, fitted.past, moments, journeys.hashes[some]
            )
    happened = journeys.spans.start[:, 1 : 1 + len(fitted.legs.names)]
    looks = Looks(
        ordered_at=line.ordered_at,
        window=line.window,
        elapsed=elapsed,
        happened=np.where(happened <= elapsed[:, None], happened, np.inf),
        quiet_until=np.where(fitted.recorded[order], elapsed, np.nan),
        usual=journeys.usual,
        shifts=shifts,
        checkout=checkout.classifier.log_odds(rows),
        checkout_rows=rows,
    )
    return _with_stopped_feeds(looks, random)


def _with_stopped_feeds(looks: Looks, random: np.random.Generator) -> Looks:
    """Some looks keep only their first few events, and do not know that no others came.

    How many are kept is drawn without regard to the order, so the missing ones tell nothing.
    """
    count, names = looks.happened.shape
    kept = random.integers(0, names + 1, count)
    enough = np.isfinite(looks.happened).sum(axis=1) >= kept
    stopped = enough & (random.random(count) < _WITHOUT_WATERMARK)
    hidden = stopped[:, None] & (looks.happened.argsort(axis=1).argsort(axis=1) >= kept[:, None])
    return replace(
        looks,
        happened=np.where(hidden, np.inf, looks.happened),
        quiet_until=np.where(stopped, np.nan, looks.quiet_until),
    )


def _head(rows: Rows, y_true: Floats, most_trees: int) -> Head:
    """With little to learn from, it stays near the log odds that the legs alone give."""
    design, offset = rows[:, :LINEAR].astype(float), rows[:, BEST_GUESS].astype(float)
    penalty = np.full(LINEAR, float(_PENALTY))
    weights = np.zeros(rows.shape[1])
    weights[:LINEAR] = logistic(design, y_true=y_true, penalty=penalty, offset=offset)[0]
    weights[BEST_GUESS] += 1
    linear = Head(weights=weights, intercept=0)
    if not (trees := min(most_trees, len(rows) // _ROWS_A_TREE)):
        return linear
    settings = _BOOSTING | {"learning_rate": min(_ALL_STEPS / trees, _LONGEST_STEP)}
    return linear.boosted(rows, y_true=y_true, rising=[], unused=[], trees=trees, settings=settings)
