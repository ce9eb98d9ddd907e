"""Fits the candidate models to a history."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from app.ml import snapshot
from app.ml.classifier import Classifier, Head
from app.ml.conditions import Conditions
from app.ml.examples import Examples, examples_of, spread_over
from app.ml.features import LIVE, TIGHTNESS, Features, stretches
from app.ml.history import History
from app.ml.plain import Floats, Hashes, Ints, Mask, Rows
from app.ml.regression import logistic
from app.ml.timeline import Past

_MOST_LESSONS = 160_000
_MOST_MISSED = 0.35
_OWN_PENALTY = 10
_OWN_SHARE = 0.002
_LIVE_PENALTY = 100
_LIVE_SHARE = 0.02
"""Orders placed together share their conditions, so more of them is little more evidence."""


@dataclass(frozen=True)
class Candidate:
    features: Features
    classifier: Classifier


@dataclass(frozen=True)
class _Lessons:
    """Questions "did it take longer than this?", about the promise and about earlier deadlines."""

    example: Ints
    rows: Rows
    answer: Floats
    earlier: Floats
    """How much earlier than the promise the deadline is, as a log ratio."""

    def __getitem__(self, which: Mask) -> "_Lessons":
        return _Lessons(
            self.example[which], self.rows[which], self.answer[which], self.earlier[which]
        )


def learn(history: History) -> dict[str, Candidate]:
    """Candidates by name, the one that is usually best first."""
    examples = examples_of(history)
    features = examples.features
    lessons = _lessons(examples)
    linear = _linear(lessons, features, np.empty((len(examples.late), 0), np.float32))[0]
    boosted = _boosted(linear, lessons, features)
    own_fields = features.model_copy(update={"conditions": None})
    candidates = {}
    if live := _live(examples, lessons):
        features, live_linear, live_boosted = live
        candidates = {
            "live conditions and the order's fields, with trees": Candidate(
                features, Classifier(blind=boosted, live=live_boosted)
            ),
            "live conditions and the order's fields, additive": Candidate(
                features, Classifier(blind=linear, live=live_linear)
            ),
        }
    return candidates | {
        "the order's fields, with trees": Candidate(own_fields, Classifier(blind=boosted)),
        "the order's fields, additive": Candidate(own_fields, Classifier(blind=linear)),
    }


def _lessons(examples: Examples) -> _Lessons:
    """Where late orders are rare, nearly late ones teach the same lesson."""
    line, features, shares = examples.timeline, examples.features, [1.0]
    if line is not None:
        used = np.minimum(line.duration / line.window.clip(1), 1)
        missed = [m for m in examples.late.mean() * np.array([2, 4]) if m <= _MOST_MISSED]
        shares += [share for share in np.quantile(used, 1 - np.array(missed)) if 0 < share < 1]
    example = spread_over(len(examples.late), _MOST_LESSONS // len(shares))
    orders, baseline, late = (
        examples.orders[example],
        examples.baseline[example],
        examples.late[example],
    )
    own = features.own(orders, baseline)[:, : features.own_width]
    rows, answers = [own], [late]
    for share in shares[1:]:
        assert line is not None
        assert features.durations is not None
        rows.append(own.copy())
        rows[-1][:, TIGHTNESS] = features.durations.tightness(share * orders.window, baseline)
        answers.append(np.maximum(late, line.duration[example] > share * orders.window))
    return _Lessons(
        np.tile(example, len(shares)),
        np.concatenate(rows),
        np.concatenate(answers),
        np.repeat(-np.log(shares), len(example)),
    )


def _live(examples: Examples, lessons: _Lessons) -> tuple[Features, Head, Head] | None:
    features, past, line = examples.features, examples.past, examples.timeline
    if (conditions := features.conditions) is None or past is None or line is None:
        return None
    example, place = np.unique(lessons.example, return_inverse=True)
    as_of = line.ordered_at[example] // conditions.plan.step * conditions.plan.step
    silence = conditions.silence(past, as_of)
    if np.isfinite(silence).sum() < 200:
        return None
    usual = 1.25 * np.quantile(silence[np.isfinite(silence)], 0.999)
    longest = min(usual, conditions.typical / conditions.plan.lookback)
    known = (silence <= longest)[place]
    lessons = _Lessons(place, lessons.rows, lessons.answer, lessons.earlier)[known]

    hashes = conditions.keys.of(examples.orders.parts[example])
    measurements, shown = _measured(conditions, past, as_of, hashes)
    linear, weights = _linear(lessons, features, measurements.reshape(len(example), -1))
    weights = weights.reshape(measurements.shape[1:])
    shown[:, :, snapshot.PRESSURE] = np.einsum("nkm,km->nk", measurements, weights)
    rows = np.hstack([lessons.rows, shown.reshape(len(example), -1)[lessons.example]])
    pressure = np.tile(np.arange(snapshot.CONDITIONS) == snapshot.PRESSURE, len(weights))
    linear = Head(weights=np.append(linear.weights, pressure), intercept=linear.intercept)
    lessons = _Lessons(lessons.example, rows, lessons.answer, lessons.earlier)
    conditions = conditions.model_copy(update={"weights": weights, "longest_silence": longest})
    features = features.model_copy(update={"conditions": conditions})
    return features, linear, _boosted(linear, lessons, features)


def _measured(conditions: Conditions, past: Past, as_of: Ints, hashes: Hashes) -> tuple[Rows, Rows]:
    """Measurements and conditions, by order and key."""
    measurements, shown = [], []
    for stretch in stretches(len(as_of), conditions):
        moments = as_of[stretch]
        recent = past.between(moments[0] - conditions.plan.lookback, moments[-1])
        by_key = list(conditions.measure(recent, moments, hashes[stretch]))
        measurements.append(np.stack([each for each, _ in by_key], axis=1))
        shown.append(np.stack([each for _, each in by_key], axis=1))
    return np.concatenate(measurements), np.concatenate(shown)


def _linear(lessons: _Lessons, features: Features, measurements: Rows) -> tuple[Head, Floats]:
    """A head for the order's own columns, and the weights of the measurements."""
    count, own = lessons.rows.shape
    design = np.empty((count, own + measurements.shape[1] + 2), np.float32)
    design[:, :own], design[:, own:-2] = lessons.rows, measurements[lessons.example]
    design[:, -2], design[:, -1] = lessons.earlier, 0
    centre = design.mean(axis=0, dtype=float)
    design -= centre.astype(np.float32)
    scale = np.sqrt(np.einsum("nf,nf->f", design, design, dtype=float) / count)
    scale[scale <= 1e-5 * np.abs(centre)] = np.inf
    design /= scale.astype(np.float32)
    design[:, -1] = 1

    penalty = np.full(design.shape[1], _LIVE_PENALTY + _LIVE_SHARE * count)
    penalty[:own], penalty[-2:] = _OWN_PENALTY + _OWN_SHARE * count, 0.01
    # Tightness is already a log odds, so its weight is drawn towards 1 and not towards 0.
    usual = logit(np.clip(lessons.answer.mean(), 1e-4, 1 - 1e-4)) - centre[TIGHTNESS]
    offset = lessons.rows[:, TIGHTNESS].astype(float) + usual
    fitted = logistic(design, y_true=lessons.answer, penalty=penalty, offset=offset)[0]
    weights = fitted / scale
    weights[TIGHTNESS] = max(weights[TIGHTNESS], -1)
    intercept = usual + fitted[-1] - weights @ centre
    weights[TIGHTNESS] += 1
    return Head(weights=weights[:own], intercept=intercept), weights[own:-2]


def _boosted(linear: Head, lessons: _Lessons, features: Features) -> Head:
    promised = lessons[lessons.earlier == 0]
    live = np.arange(features.own_width, promised.rows.shape[1])
    kind = (live - features.own_width) % snapshot.CONDITIONS
    only_spoken = live[np.isin(kind, [snapshot.SLOW, snapshot.LATE])].tolist()
    return linear.boosted(
        promised.rows,
        y_true=promised.answer,
        rising=[TIGHTNESS, *live.tolist()],
        unused=[LIVE, *only_spoken],
    )
