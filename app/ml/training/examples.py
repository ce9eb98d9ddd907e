"""The orders that a model learns from, and their features as they would have been at checkout."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit, logit

from app.domain.times import DAY, MINUTE
from app.ml.data.history import History
from app.ml.data.plain import Floats, Ints
from app.ml.features.conditions import CHECKPOINTS, TIGHTNESS_UNITS, Conditions, ConditionsPlan
from app.ml.features.encoding import Encoded, Encoder, Keys
from app.ml.features.order_effects import (
    DURATION,
    RISK,
    SPREAD,
    OrderEffects,
    OrderEffectsFitter,
    Targets,
)
from app.ml.features.rows import Durations, Features
from app.ml.features.timeline import Past, Timeline, as_past, delay, to_log
from app.ml.training import key_selection
from app.ml.training.rescue import untouched_labels

_MOST_EXAMPLES = 250_000
_MOST_RECENT = 1_000_000
_MOST_FOR_KEYS = 80_000
FOLDS = 3
_LEAST_PERIODS = 12
_LONGEST_OVERRUN = 1.15
"""In windows. Past this, how much longer an order took says little about others like it."""
_COMMON_OVERRUNS = 0.9
"""This share of orders is never capped. Where most orders are late, overruns are normal."""
_SURVIVAL = np.array(
    [0.002, 0.01, 0.03, *np.arange(0.1, 0.91, 0.1), 0.94, 0.97, 0.985, 0.995, 0.999]
)


@dataclass(frozen=True)
class FollowUp:
    """What only a history with delivery times can tell."""

    timeline: Timeline
    known_for: Floats
    """How long each order had been followed when the history ended."""
    past: Past
    """Every order that the examples' conditions depend on."""
    everyone: pl.DataFrame
    """The orders of `past`."""
    places: Ints
    """Of the examples among them."""
    period: int
    """The length of the periods that folds are made of."""

    @cached_property
    def followed(self) -> Floats:
        """How long each order was seen to be open."""
        line = self.timeline
        unfinished = np.minimum(line.watched, self.known_for).clip(0)
        return np.where(np.isfinite(line.duration), line.duration, unfinished)


@dataclass(frozen=True)
class Examples:
    features: Features
    """Its conditions have no weights yet."""
    orders: Encoded
    effects: Floats
    """Of each order, from a fit that left its period out, as a new order's would be."""
    late: Floats
    """NaN until the promise has passed."""
    follow_up: FollowUp | None = None


def examples_of(history: History) -> Examples:
    late = untouched_labels(history).estimate
    labelled = ~np.isnan(late)
    chosen = np.flatnonzero(~history.withdrawn().to_numpy() if history.has_durations else labelled)
    chosen = chosen[chosen >= np.flatnonzero(labelled)[-_MOST_RECENT:][0]]
    chosen = chosen[spread_over(len(chosen), _MOST_EXAMPLES)]
    frame, late = history.frame[chosen], late[chosen]
    encoder = Encoder.fit(history, frame)
    orders = encoder.encode(encoder.columns(frame))
    if history.has_durations:
        return _with_durations(history, chosen, encoder, orders, late)

    targets = Targets(None, late, period=np.arange(len(late)) * _LEAST_PERIODS // len(late))
    whole, folds = _order_effects(encoder, orders, targets)
    features = Features(encoder=encoder, baseline=whole, durations=None, conditions=None)
    return Examples(features, orders, out_of_fold(folds, orders, targets.period), late)


def spread_over(count: int, most: int) -> Ints:
    """At most `most` of `count` places, evenly spaced."""
    return np.arange(min(count, most)) * count // min(count, most)


def _with_durations(
    history: History, chosen: Ints, encoder: Encoder, orders: Encoded, late: Floats
) -> Examples:
    timeline = Timeline.of(frame := as_past(history)[chosen])
    followed = frame.select(history.known_through() - pl.col("ordered_at")).to_series()
    known_for = followed.cast(pl.Float64).fill_null(0).to_numpy()

    due = ~np.isnan(late)
    line = timeline[due]
    # An undelivered order has taken at least as long as it has been followed.
    at_least = np.maximum(np.minimum(line.watched, known_for[due]), line.window)
    lasted = np.where(np.isinf(line.duration), at_least, line.duration)
    common = float(np.quantile(lasted / line.window.clip(MINUTE), _COMMON_OVERRUNS))
    capped = np.minimum(lasted, max(_LONGEST_OVERRUN, common) * line.window)
    typical = max(float(np.median(capped)), MINUTE)
    period = int(min(max(typical, DAY), 7 * DAY, np.ptp(line.ordered_at) / _LEAST_PERIODS + 1))
    log_duration = _unrescued(to_log(capped, typical), line, late[due], typical)
    targets = Targets(log_duration, late[due], line.ordered_at // period)
    whole, folds = _order_effects(encoder, orders[due], targets)
    effects = out_of_fold(folds, orders, timeline.ordered_at // period)

    durations = _durations(typical, lasted, line.window, effects[due])
    margin = durations.margin(lasted, effects[due])
    conditions = _conditions(
        history,
        encoder,
        whole.keys,
        orders[due],
        line,
        margin,
        durations.tightness(line.window, effects[due]),
        typical,
    )
    earliest = timeline.ordered_at[0] - conditions.plan.lookback
    first = int(history.frame["ordered_at"].to_numpy().searchsorted(earliest))
    everyone = as_past(history)[first:]
    past = _past(everyone, encoder, conditions.keys, folds, period, durations)
    features = Features(encoder=encoder, baseline=whole, durations=durations, conditions=conditions)
    return Examples(
        features,
        orders,
        effects,
        late,
        FollowUp(timeline, known_for, past, everyone, chosen - first, period),
    )


def _conditions(
    history: History,
    encoder: Encoder,
    keys: Keys,
    orders: Encoded,
    line: Timeline,
    margin: Floats,
    tightness: Floats,
    typical: float,
) -> Conditions:
    plan = ConditionsPlan.for_duration(typical, encoder.fields)
    recent = slice(-_MOST_FOR_KEYS, None)
    periods = [line.ordered_at[recent] // window for window in plan.windows]
    residual = margin[recent].clip(-4, 4)
    arrived = line[np.isfinite(line.duration)]
    usual_delay = delay(arrived, typical).sum() / max(len(arrived.window), 1)
    lately = history.frame["ordered_at"] > line.ordered_at[-1] - plan.lookback
    return Conditions(
        plan=plan,
        keys=key_selection.live_keys(encoder.parts, keys, orders.parts[recent], periods, residual),
        typical=typical,
        checkpoints=np.quantile(margin, CHECKPOINTS),
        norms=np.array(
            [
                *(1 - CHECKPOINTS),
                np.mean(line.duration > line.window),
                usual_delay,
                TIGHTNESS_UNITS * tightness.mean(),
            ]
        ),
        orders_in_lookback=int(lately.sum()),
    )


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
    singles = OrderEffectsFitter(orders, key_selection.single_keys(encoder.parts), targets).fit(
        recent, [column]
    )
    fitted = singles.predict(orders[recent])[:, column]
    residual = target[recent] - (expit(fitted) if column == RISK else fitted)
    period = targets.period[recent] - targets.period[0]
    parts = orders.parts[recent]
    return key_selection.combined_keys(encoder.parts, parts, period, target[recent], residual)


def _order_effects(
    encoder: Encoder, orders: Encoded, targets: Targets
) -> tuple[OrderEffects, list[OrderEffects]]:
    """One fitted on every order, and one without each fold of periods."""
    fitter = OrderEffectsFitter(orders, _keys(encoder, orders, targets), targets)
    fold, everything = targets.period % FOLDS, np.ones(len(targets.period), bool)
    parts = [fold != each if (fold != each).any() else everything for each in range(FOLDS)]
    columns, error = [RISK], None
    if targets.log_duration is not None:
        usual = out_of_fold(
            [fitter.fit(rows, [DURATION]) for rows in parts], orders, targets.period
        )
        columns, error = [DURATION, SPREAD, RISK], np.abs(targets.log_duration - usual[:, DURATION])
    return fitter.fit(everything, columns, error), [
        fitter.fit(rows, columns, error) for rows in parts
    ]


def out_of_fold(folds: list[OrderEffects], orders: Encoded, period: Ints) -> Floats:
    result = np.empty((len(period), len(folds[0].floor)))
    for fold, effects in enumerate(folds):
        rows = period % FOLDS == fold
        result[rows] = effects.predict(orders[rows])
    return result


def _durations(typical: float, lasted: Floats, window: Floats, effects: Floats) -> Durations:
    blank = Durations(
        typical=typical,
        margins=np.empty(0),
        log_odds=np.empty(0),
        longest_promise=3 * max(typical, float(np.quantile(window, 0.99))),
    )
    margins, first = np.unique(
        np.quantile(blank.margin(lasted, effects), _SURVIVAL), return_index=True
    )
    log_odds = logit(1 - _SURVIVAL[first])
    # Past what was seen, a longer promise is still a little safer.
    margins = np.concatenate([[margins[0] - 10], margins, [margins[-1] + 10]])
    log_odds = np.concatenate([[log_odds[0] + 2], log_odds, [log_odds[-1] - 2]])
    curve = blank.model_copy(update={"margins": margins, "log_odds": log_odds})
    usual = float(np.median(curve.tightness(window, effects)))
    return curve.model_copy(update={"usual_tightness": usual})


def _past(
    frame: pl.DataFrame,
    encoder: Encoder,
    keys: Keys,
    folds: list[OrderEffects],
    period: int,
    durations: Durations,
) -> Past:
    hashes, predicted = [], []
    for some in frame.iter_slices(_MOST_EXAMPLES):
        orders = encoder.encode(encoder.columns(some))
        hashes.append(keys.of(orders.parts))
        predicted.append(out_of_fold(folds, orders, some["ordered_at"].to_numpy() // period))
    line, effects = Timeline.of(frame), np.concatenate(predicted)
    return Past(line, np.concatenate(hashes), effects, durations.tightness(line.window, effects))
