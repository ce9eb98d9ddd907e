"""Fits how long each leg usually takes, and how much its recent durations tell about the next."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from app.domain.times import MINUTE
from app.ml.data.plain import Floats, Ints, Mask
from app.ml.features.conditions import ConditionsPlan
from app.ml.features.encoding import Encoded, Keys
from app.ml.features.event_times import event_times
from app.ml.features.leg_conditions import Journeys, LegConditions
from app.ml.features.legs import KNOTS, Legs, Spans, as_usual, log_duration, skew, with_window
from app.ml.features.order_effects import OrderEffects, OrderEffectsFitter, Targets
from app.ml.training import key_selection
from app.ml.training.event_selection import recorded, useful_names
from app.ml.training.examples import FOLDS, Examples, out_of_fold, spread_over

_MOST_ORDERS = 40_000
_MOST_FOR_KEYS = 30_000
_MOST_KEYS = 9
_WINDOWS = (0.3, 1.5, 6)
"""In typical durations."""
_PRIOR_EXPOSURE = 1.0
_PENALTY, _PENALTY_SHARE = 200, 0.02


@dataclass(frozen=True)
class FittedLegs:
    legs: Legs
    conditions: LegConditions | None
    examples: Journeys
    """With usual durations from fits that left each order's period out, as a new order's are."""
    past: Journeys
    recorded: Mask
    """For each example, whether events were being recorded."""


def fit_legs(examples: Examples, events: pl.DataFrame, plan: ConditionsPlan | None) -> FittedLegs:
    follow_up, features = examples.follow_up, examples.features
    assert follow_up
    line, everyone, own = follow_up.timeline, follow_up.everyone, follow_up.places
    typical = float(np.median(np.minimum(line.duration, follow_up.followed)).clip(MINUTE))
    names = useful_names(everyone[own], events, typical)
    happened = event_times(everyone, events, names, skew=skew(typical))
    all_spans = Spans.of(follow_up.past.timeline, happened)
    start, end = all_spans.start[own], all_spans.end[own]

    # A leg to the delivery that is still open has taken at least as long as it has been followed.
    finished = np.isfinite(end)
    to_delivery = np.arange(start.shape[1]) <= len(names)
    begun = np.isfinite(start) & (finished | to_delivery)
    lasted = np.where(begun, np.minimum(end, follow_up.followed[:, None]) - start, 0).clip(0)
    period = line.ordered_at // follow_up.period
    typicals = np.array(
        [max(np.median(each[rows]), MINUTE) for each, rows in zip(lasted.T, begun.T, strict=True)]
    )
    typicals[0] = typical
    due = ~np.isnan(examples.late)
    whole, folds = _effects(examples, log_duration(lasted, typicals), begun & due[:, None], period)

    encoder = features.encoder
    orders = encoder.encode(encoder.columns(everyone))
    all_periods = follow_up.past.timeline.ordered_at // follow_up.period
    usual = as_usual(typicals, out_of_fold(folds, with_window(orders), all_periods))
    margins = usual[own].margin(lasted)
    with_events = recorded(happened[own], period)
    had = finished[with_events & np.isfinite(line.duration)][:, ~to_delivery]
    legs = Legs(
        names=names,
        expected=(had.sum(axis=0) > len(had) / 2).tolist(),
        typical=typicals,
        effects=whole,
        hazards=np.array(
            [_hazards(margins[rows, leg], finished[rows, leg]) for leg, rows in enumerate(begun.T)]
        ),
    )
    learnt = begun & due[:, None]
    keys = _keys(examples, legs, margins, learnt)
    past = Journeys(follow_up.past.timeline, all_spans, usual, keys.of(orders.parts))
    conditions = _conditions(legs, plan, keys, past, past[own], margins, learnt) if plan else None
    return FittedLegs(legs, conditions, past[own], past, with_events)


def _effects(
    examples: Examples, targets: Floats, usable: Mask, period: Ints
) -> tuple[OrderEffects, list[OrderEffects]]:
    """One fitted on every order, and one without each fold of periods."""
    due = np.flatnonzero(usable[:, 0])
    sample = due[spread_over(len(due), _MOST_ORDERS)]
    orders: Encoded = with_window(examples.orders[sample])
    usable, period = usable[sample], period[sample]
    # An order that never comes says little about how long others like it take.
    longest = [
        np.quantile(np.append(t[u], 0), 0.97)
        for t, u in zip(targets[sample].T, usable.T, strict=True)
    ]
    targets = np.minimum(targets[sample], longest)
    keys = examples.features.baseline.keys
    fitter = OrderEffectsFitter(orders, keys, Targets(None, examples.late[sample], period))
    parts = [usable & (period % FOLDS != fold)[:, None] for fold in range(FOLDS)]
    folds = [fitter.durations(targets, rows) for rows in parts]
    spreads = fitter.spreads(np.abs(targets - out_of_fold(folds, orders, period)), usable)
    return fitter.durations(targets, usable).beside(spreads), [f.beside(spreads) for f in folds]


def _hazards(margins: Floats, finished: Mask) -> Floats:
    """The cumulative hazard at each knot. Unfinished legs count for as long as they were seen.

    Where few orders were seen, the hazard tends to that of a distribution with a heavy tail.
    """
    width = KNOTS[1] - KNOTS[0]
    place = ((np.arcsinh(margins) - KNOTS[0]) / width).clip(0, len(KNOTS) - 1)
    interval, size = place.astype(int), len(KNOTS)
    passed = len(place) - np.bincount(interval, minlength=size).cumsum()
    exposure = passed + np.bincount(interval, place - interval, size)
    prior = 2 * width * expit(2 * KNOTS)
    ends = np.bincount(interval, finished, size)
    hazard = (ends + _PRIOR_EXPOSURE) / (exposure + _PRIOR_EXPOSURE / np.maximum(prior, 1e-3))
    return np.append(0, hazard[:-1].clip(max=2).cumsum())


def _keys(examples: Examples, legs: Legs, margins: Floats, usable: Mask) -> Keys:
    """Checkout's live keys, and those that matter after the last event that most orders have."""
    features, follow_up = examples.features, examples.follow_up
    assert features.conditions
    assert follow_up
    keys = features.conditions.keys
    if not any(legs.expected):
        return keys
    leg = 1 + np.flatnonzero(legs.expected)[-1]
    rows = np.flatnonzero(usable[:, leg])[-_MOST_FOR_KEYS:]
    if not len(rows):
        return keys
    ordered_at = follow_up.timeline.ordered_at[rows]
    more = key_selection.live_keys(
        features.encoder.parts,
        features.baseline.keys,
        examples.orders.parts[rows],
        [ordered_at // window for window in features.conditions.plan.windows],
        margins[rows, leg].clip(-4, 4),
    )
    members = keys.members + [key for key in more.members if key not in keys.members]
    return Keys(members=members[:_MOST_KEYS], part_count=keys.part_count)


def _conditions(
    legs: Legs,
    plan: ConditionsPlan,
    keys: Keys,
    past: Journeys,
    examples: Journeys,
    margins: Floats,
    usable: Mask,
) -> LegConditions:
    """Weighs the measurements at the start of each leg by how well they predicted its margin."""
    windows = [int(min(legs.typical[0] * each, plan.lookback)) for each in _WINDOWS]
    conditions = LegConditions(keys=keys, windows=[*windows, plan.lookback])
    weights = np.zeros((len(legs.typical), len(keys.members), len(windows) + 3))
    for leg, of_leg in enumerate(usable.T):
        rows = np.flatnonzero(of_leg)
        if not len(rows := rows[spread_over(len(rows), _MOST_ORDERS)]):
            continue
        began = examples.timeline.ordered_at[rows] + examples.spans.start[rows, leg].astype(int)
        as_of = began // plan.step * plan.step
        measured = conditions.measurements(legs, past, leg, as_of, examples.hashes[rows])
        design = measured.reshape(len(rows), -1).astype(float)
        design -= design.mean(axis=0)
        gram = design.T @ design
        penalty = (_PENALTY / len(rows) + _PENALTY_SHARE) * np.diag(gram) + 1e-3
        fitted = np.linalg.solve(gram + np.diag(penalty), margins[rows, leg].clip(-3, 3) @ design)
        weights[leg] = fitted.reshape(measured.shape[1:])
    return conditions.model_copy(update={"weights": weights})
