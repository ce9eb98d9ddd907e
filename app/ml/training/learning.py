"""Fits the candidate models to a history."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from app.ml.data.plain import Floats, Hashes, Ints, Mask, Rows
from app.ml.features import snapshot
from app.ml.features.conditions import Conditions
from app.ml.features.order_effects import RISK
from app.ml.features.regression import logistic
from app.ml.features.rows import EFFECTS, TIGHTNESS, Features, stretches
from app.ml.features.timeline import Past, Timeline
from app.ml.scoring.classifier import Classifier, Head
from app.ml.training.examples import Examples, spread_over
from app.ml.training.textbook_fitting import fit_textbook

_MOST_ROWS = 160_000
_MOST_MISSED = 0.35
_FEWEST_FOR_CONDITIONS = 200
_FEWEST_FOR_TREES = 2000
_FEWEST_SPELLS = 150
"""In typical durations. On a shorter history, trees overfit its few bad weeks."""
_MOST_FOR_TEXTBOOK = 15_000
_TEXTBOOK_SHARE, _HALF_SHARE_AT = 0.35, 8000
"""The fewer the orders, the more the simpler model is trusted beside the fuller one."""
_OWN_PENALTY = 10
_OWN_SHARE = 0.002
_LIVE_PENALTY = 900
_LIVE_SHARE = 0.005
"""Orders placed together share their conditions, so more of them is little more evidence."""


@dataclass(frozen=True)
class Candidate:
    features: Features
    classifier: Classifier


@dataclass(frozen=True)
class TrainingRows:
    """One row for each order and deadline. The label says whether the order missed it."""

    example: Ints
    rows: Rows
    y_true: Floats
    earlier: Floats
    """How much earlier than the promise the deadline is, as a log ratio."""

    def __getitem__(self, which: Mask) -> "TrainingRows":
        return TrainingRows(
            self.example[which], self.rows[which], self.y_true[which], self.earlier[which]
        )


def learn(examples: Examples) -> dict[str, Candidate]:
    """Candidates by name, the one that is usually best first."""
    due = ~np.isnan(examples.late)
    if due.sum() > _MOST_FOR_TEXTBOOK:
        return _candidates(examples)
    textbook = fit_textbook(examples.features.encoder, examples.orders[due], examples.late[due])
    plain = _candidates(replace(examples, features=examples.features.changed(textbook=textbook)))
    name, fullest = next(iter(plain.items()))
    share = _TEXTBOOK_SHARE / (1 + (due.sum() / _HALF_SHARE_AT) ** 3)
    return {
        f"{name.partition(',')[0]}, blended with the textbook model": _blended(fullest, share),
        **plain,
        "the textbook model": _blended(fullest, 1),
    }


def _blended(candidate: Candidate, share: float) -> Candidate:
    blend = {"textbook_share": float(share), "textbook_column": candidate.features.own_width - 1}
    return replace(candidate, classifier=candidate.classifier.model_copy(update=blend))


def _candidates(examples: Examples) -> dict[str, Candidate]:
    training = _training_rows(examples)
    linear = _linear(training, np.empty((len(examples.late), 0), np.float32), np.empty(0))[0]
    blind = _heads(linear, training, examples.features, trees=True)
    candidates = {}
    if live := _live(examples, training):
        features, heads = live
        for form, head in heads.items():
            classifier = Classifier(blind=next(iter(blind.values())), live=head)
            candidates[f"own fields and live conditions, {form}"] = Candidate(features, classifier)
    # The outlook uses live conditions even where checkout does better without them.
    own_fields = live[0] if live else examples.features.changed(conditions=None)
    for form, head in blind.items():
        candidates[f"own fields, {form}"] = Candidate(own_fields, Classifier(blind=head))
    return candidates


def _training_rows(examples: Examples) -> TrainingRows:
    shares = _earlier_deadlines(examples)
    sample = spread_over(len(examples.late), _MOST_ROWS // (1 + len(shares)))
    features, orders, effects = (
        examples.features,
        examples.orders[sample],
        examples.effects[sample],
    )
    late, own = examples.late[sample], features.own(orders, effects)[:, : features.own_width]
    if features.textbook:
        # It was fitted on these same orders, so the heads would trust it too much.
        own[:, -1] = 0
    rows, labels = [own], [late]
    if (follow_up := examples.follow_up) and features.durations:
        for share in shares:
            deadline = share * orders.window
            rows.append(own.copy())
            rows[-1][:, TIGHTNESS] = features.durations.tightness(deadline, effects)
            missed = np.fmax(late, follow_up.timeline.duration[sample] > deadline)
            labels.append(np.where(deadline < follow_up.known_for[sample], missed, np.nan))
    training = TrainingRows(
        np.tile(sample, len(rows)),
        np.concatenate(rows),
        np.concatenate(labels),
        np.repeat(-np.log([1, *shares]), len(sample)),
    )
    return training[~np.isnan(training.y_true)]


def _earlier_deadlines(examples: Examples) -> list[float]:
    """As shares of the window. Where late orders are rare, nearly late ones add information,
    and so do orders whose promise has yet to pass."""
    if examples.follow_up is None:
        return []
    line = examples.follow_up.timeline[~np.isnan(examples.late)]
    used = np.minimum(line.duration / line.window.clip(1), 1)
    missed = np.nanmean(examples.late) * np.array([2, 4])
    shares = np.quantile(used, 1 - missed[missed <= _MOST_MISSED])
    return [share for share in shares.tolist() if 0 < share < 1]


def _live(examples: Examples, training: TrainingRows) -> tuple[Features, dict[str, Head]] | None:
    features = examples.features
    if (conditions := features.conditions) is None or examples.follow_up is None:
        return None
    line, past = examples.follow_up.timeline, examples.follow_up.past
    example, place = np.unique(training.example, return_inverse=True)
    as_of = line.ordered_at[example] // conditions.plan.step * conditions.plan.step
    silence = conditions.silence(past, as_of)
    longest = conditions.silence_to_allow(silence)
    known = (silence <= longest)[place]
    if np.count_nonzero(known & (training.earlier == 0)) < _FEWEST_FOR_CONDITIONS:
        return None
    training = TrainingRows(place, training.rows, training.y_true, training.earlier)[known]

    hashes = conditions.keys.of(examples.orders.parts[example])
    measurements, shown = _measured(conditions, past, as_of, hashes)
    linear, weights = _linear(
        training, measurements.reshape(len(example), -1), conditions.prior_weights().ravel()
    )
    weights = weights.reshape(measurements.shape[1:])
    shown[:, :, snapshot.PRESSURE] = np.einsum("nkm,km->nk", measurements, weights)
    rows = np.hstack([training.rows, shown.reshape(len(example), -1)[training.example]])
    pressure = np.tile(np.arange(snapshot.CONDITIONS) == snapshot.PRESSURE, len(weights))
    linear = Head(weights=np.append(linear.weights, pressure), intercept=linear.intercept)
    training = TrainingRows(training.example, rows, training.y_true, training.earlier)
    conditions = conditions.model_copy(update={"weights": weights, "longest_silence": longest})
    features = features.changed(conditions=conditions)
    return features, _heads(linear, training, features, trees=long_enough(line, conditions.typical))


def long_enough(line: Timeline, typical: float) -> bool:
    """Whether trees can learn from live conditions in a history of this length."""
    return bool(np.ptp(line.ordered_at) >= _FEWEST_SPELLS * typical)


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


def _linear(training: TrainingRows, measurements: Rows, prior: Floats) -> tuple[Head, Floats]:
    """A head for the order's own columns, and the weights of the measurements."""
    count, own = training.rows.shape
    design = np.empty((count, own + measurements.shape[1] + 2), np.float32)
    design[:, :own], design[:, own:-2] = training.rows, measurements[training.example]
    design[:, -2], design[:, -1] = training.earlier, 0
    centre = design.mean(axis=0, dtype=float)
    design -= centre.astype(np.float32)
    scale = np.sqrt(np.einsum("nf,nf->f", design, design, dtype=float) / count)
    scale[scale <= 1e-5 * np.abs(centre)] = np.inf
    design /= scale.astype(np.float32)
    design[:, -1] = 1

    penalty = np.full(design.shape[1], _LIVE_PENALTY + _LIVE_SHARE * count)
    penalty[:own], penalty[-2:] = _OWN_PENALTY + _OWN_SHARE * count, 0.01
    penalty[EFFECTS][RISK] = 1
    # Tightness is already a log odds, so its weight is drawn towards 1 and not towards 0.
    usual = logit(np.clip(training.y_true.mean(), 1e-4, 1 - 1e-4)) - centre[TIGHTNESS]
    believed = (measurements @ prior.astype(np.float32))[training.example]
    offset = training.rows[:, TIGHTNESS].astype(float) + usual + believed
    fitted = logistic(design, y_true=training.y_true, penalty=penalty, offset=offset)[0]
    weights = fitted / scale
    weights[TIGHTNESS] = max(weights[TIGHTNESS], -1)
    intercept = usual + fitted[-1] - weights @ centre
    weights[TIGHTNESS] += 1
    return Head(weights=weights[:own], intercept=intercept), weights[own:-2] + prior


def _heads(
    linear: Head, training: TrainingRows, features: Features, *, trees: bool
) -> dict[str, Head]:
    promised = training[training.earlier == 0]
    if not trees or len(promised.y_true) < _FEWEST_FOR_TREES:
        return {"additive": linear}
    live = np.arange(features.own_width, promised.rows.shape[1])
    kind = (live - features.own_width) % snapshot.CONDITIONS
    only_spoken = live[np.isin(kind, [snapshot.SLOW, snapshot.LATE])].tolist()
    boosted = linear.boosted(
        promised.rows,
        y_true=promised.y_true,
        rising=[TIGHTNESS, *live.tolist()],
        unused=only_spoken,
    )
    return {"with trees": boosted, "additive": linear}
