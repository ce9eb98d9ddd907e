"""The orders that a model learns from, and their features as they would have been at checkout."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logit

from app.domain.times import DAY, MINUTE
from app.ml import grouping
from app.ml.baseline import DURATION, RISK, Baseline, BaselineFitter, Targets
from app.ml.conditions import CHECKPOINTS, Conditions, ConditionsPlan
from app.ml.encoding import Encoded, Encoder, Keys
from app.ml.features import Durations, Features
from app.ml.history import History
from app.ml.plain import Floats, Ints
from app.ml.rescue import untouched_labels
from app.ml.timeline import (
    Past,
    Timeline,
    delay,
    to_log,
)

_MOST_EXAMPLES = 250_000
_MOST_RECENT = 1_000_000
_MOST_FOR_KEYS = 80_000
_FOLDS = 3
_SURVIVAL = np.array(
    [0.002, 0.01, 0.03, *np.arange(0.1, 0.91, 0.1), 0.94, 0.97, 0.985, 0.995, 0.999]
)


@dataclass(frozen=True)
class Examples:
    features: Features
    """Its conditions have no weights yet."""
    orders: Encoded
    baseline: Floats
    """Of each order, from a fit that left its period out, as a new order's would be."""
    late: Floats
    timeline: Timeline | None
    past: Past | None


def examples_of(history: History) -> Examples:
    late = untouched_labels(history).estimate
    chosen = np.flatnonzero(~np.isnan(late))[-_MOST_RECENT:]
    chosen = chosen[spread_over(len(chosen), _MOST_EXAMPLES)]
    frame, late = history.frame[chosen], late[chosen]
    encoder = Encoder.fit(history, frame)
    orders = encoder.encode(encoder.columns(frame))
    if history.has_durations:
        return _with_durations(history, frame, encoder, orders, late)

    targets = Targets(None, late, np.arange(len(late)) * 4 * _FOLDS // len(late))
    fold = targets.period % _FOLDS
    keys = _keys(encoder, orders, targets)
    whole, folds = _baselines(orders, keys, targets, fold)
    features = Features(encoder=encoder, baseline=whole, durations=None, conditions=None)
    return Examples(features, orders, _out_of_fold(folds, orders, fold), late, None, None)


def spread_over(count: int, most: int) -> Ints:
    """At most `most` of `count` places, evenly spaced."""
    return np.arange(min(count, most)) * count // min(count, most)


def _with_durations(
    history: History, frame: pl.DataFrame, encoder: Encoder, orders: Encoded, late: Floats
) -> Examples:
    line = Timeline.of(frame)
    known_for = frame.select(history.known_through() - pl.col("ordered_at")).to_series()
    watched = np.minimum(line.watched, known_for.cast(pl.Float64).fill_null(0).to_numpy())
    # An undelivered order has taken at least as long as it has been watched.
    lasted = np.where(np.isinf(line.duration), np.maximum(watched, line.window), line.duration)
    typical = max(float(np.median(np.minimum(lasted, 2 * line.window))), MINUTE)
    log_duration = _unrescued(
        to_log(np.minimum(lasted, 2 * line.window), typical), line, late, typical
    )

    length = int(min(max(typical, DAY), 7 * DAY, np.ptp(line.ordered_at) / (4 * _FOLDS) + 1))
    targets = Targets(log_duration, late, line.ordered_at // length)
    fold = targets.period % _FOLDS
    keys = _keys(encoder, orders, targets)
    whole, folds = _baselines(orders, keys, targets, fold)
    baseline = _out_of_fold(folds, orders, fold)
    durations = _durations(typical, lasted, line.window, baseline)

    plan = ConditionsPlan.for_duration(typical, encoder.fields)
    recent = slice(-_MOST_FOR_KEYS, None)
    margin = durations.margin(lasted, baseline)
    live = grouping.live_keys(
        encoder.parts,
        keys,
        orders.parts[recent],
        [line.ordered_at[recent] // window for window in plan.windows],
        margin[recent].clip(-4, 4),
    )
    everyone = history.frame.filter(pl.col("ordered_at") >= line.ordered_at[0] - plan.lookback)
    past = _past(everyone, encoder, live, folds, length)
    arrived = line[np.isfinite(line.duration)]
    usual_delay = delay(arrived, typical).sum() / max(len(arrived.window), 1)
    conditions = Conditions(
        plan=plan,
        keys=live,
        typical=typical,
        checkpoints=np.quantile(margin, CHECKPOINTS),
        norms=np.array([*(1 - CHECKPOINTS), np.mean(line.duration > line.window), usual_delay]),
        orders_in_lookback=int(
            (everyone["ordered_at"] > line.ordered_at[-1] - plan.lookback).sum()
        ),
    )
    features = Features(encoder=encoder, baseline=whole, durations=durations, conditions=conditions)
    return Examples(features, orders, baseline, late, line, past)


def _unrescued(log_duration: Floats, line: Timeline, late: Floats, typical: float) -> Floats:
    """An order that may have been rescued would, with that chance, have overrun as late ones do."""
    overrun = log_duration - to_log(line.window, typical)
    missed = line.duration > line.window
    usual = overrun[missed].sum() / max(missed.sum(), 1)
    return log_duration + np.where(missed, 0, late * (usual - overrun))


def _keys(encoder: Encoder, orders: Encoded, targets: Targets) -> Keys:
    column, target = (RISK, targets.late)
    if targets.log_duration is not None:
        column, target = DURATION, targets.log_duration
    recent = np.arange(len(target)) >= len(target) - _MOST_FOR_KEYS
    singles = BaselineFitter(orders, grouping.single_keys(encoder.parts), targets).fit(recent)
    residual = target[recent] - singles.predict(orders[recent])[:, column]
    period = targets.period[recent] - targets.period[0]
    parts = orders.parts[recent]
    return grouping.combined_keys(encoder.parts, parts, period, target[recent], residual)


def _baselines(
    orders: Encoded, keys: Keys, targets: Targets, fold: Ints
) -> tuple[Baseline, list[Baseline]]:
    """One fitted on every order, and one without each fold."""
    fitter = BaselineFitter(orders, keys, targets)
    everything = np.ones(len(fold), bool)
    parts = [fold != each if (fold != each).any() else everything for each in range(_FOLDS)]
    error = None
    if targets.log_duration is not None:
        usual = _out_of_fold([fitter.fit(rows) for rows in parts], orders, fold)[:, DURATION]
        error = np.abs(targets.log_duration - usual)
    return fitter.fit(everything, error), [fitter.fit(rows, error) for rows in parts]


def _out_of_fold(baselines: list[Baseline], orders: Encoded, fold: Ints) -> Floats:
    result = np.empty((len(fold), 3))
    for each, baseline in enumerate(baselines):
        result[fold == each] = baseline.predict(orders[fold == each])
    return result


def _durations(typical: float, lasted: Floats, window: Floats, baseline: Floats) -> Durations:
    blank = Durations(
        typical=typical,
        margins=np.empty(0),
        log_odds=np.empty(0),
        longest_promise=3 * max(typical, float(np.quantile(window, 0.99))),
    )
    margins, first = np.unique(
        np.quantile(blank.margin(lasted, baseline), _SURVIVAL), return_index=True
    )
    log_odds = logit(1 - _SURVIVAL[first])
    # Past what was seen, a longer promise is still a little safer.
    margins = np.concatenate([[margins[0] - 10], margins, [margins[-1] + 10]])
    log_odds = np.concatenate([[log_odds[0] + 2], log_odds, [log_odds[-1] - 2]])
    curve = blank.model_copy(update={"margins": margins, "log_odds": log_odds})
    usual = float(np.median(curve.tightness(window, baseline)))
    return curve.model_copy(update={"usual_tightness": usual})


def _past(
    frame: pl.DataFrame, encoder: Encoder, keys: Keys, folds: list[Baseline], period: int
) -> Past:
    hashes, baselines = [], []
    for some in frame.iter_slices(_MOST_EXAMPLES):
        orders = encoder.encode(encoder.columns(some))
        hashes.append(keys.of(orders.parts))
        fold = some["ordered_at"].to_numpy() // period % _FOLDS
        baselines.append(_out_of_fold(folds, orders, fold))
    return Past(Timeline.of(frame), np.concatenate(hashes), np.concatenate(baselines))
