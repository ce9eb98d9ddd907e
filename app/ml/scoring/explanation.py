"""Reasons for a score: what lowers it most when put back to normal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from app.domain.reasons import JOINER, Reason
from app.domain.times import DAY, HOUR, MINUTE, to_text
from app.ml.data.plain import Rows
from app.ml.features import snapshot
from app.ml.features.encoding import HOUR_OF_DAY, WEEKDAY, WINDOW, Encoded, Encoder, Part
from app.ml.features.order_effects import DURATION
from app.ml.features.rows import LIVE, TIGHTNESS, Features
from app.ml.features.timeline import from_log
from app.ml.scoring.classifier import Classifier

_MOST_REASONS = 3
_LEAST_EFFECT = 0.1
"""In log odds: about a tenth more risk."""


def reasons(
    features: Features, classifier: Classifier, row: Rows, order: Mapping[str, Any]
) -> list[Reason]:
    encoder = features.encoder
    encoded = encoder.encode({"order_id": [""]} | {n: [order.get(n)] for n in encoder.inputs})
    suspects = [
        *_conditions(features, row, order, encoded),
        *_promise(features, row, encoded),
        *_fields(features, row, order, encoded),
    ]
    log_odds = classifier.log_odds(np.stack([row, *(without for _, without in suspects)]))
    effects = log_odds[0] - log_odds[1:]
    strongest = np.argsort(-effects, kind="stable")[:_MOST_REASONS]
    found = [suspects[place][0] for place in strongest if effects[place] >= _LEAST_EFFECT]
    share = classifier.probabilities(row[None])[0]
    return found or [Reason(code="usual_risk", values={"share": f"{share:.0%}"})]


def _conditions(
    features: Features, row: Rows, order: Mapping[str, Any], encoded: Encoded
) -> Iterator[tuple[Reason, Rows]]:
    if features.conditions is None or not row[LIVE]:
        return
    parts = features.encoder.parts
    for key, members in enumerate(features.conditions.keys.members):
        start = features.own_width + key * snapshot.CONDITIONS
        shown, without = row[start : start + snapshot.CONDITIONS], row.copy()
        without[start : start + snapshot.CONDITIONS] = 0
        code, values = _trouble(shown, features.conditions.usual_late_share)
        if members:
            named = [_name(parts[part], order, int(encoded.parts[0, part])) for part in members]
            field, value = (JOINER.join(words) for words in zip(*named, strict=True))
            yield Reason(code=code, values=values | {"field": field, "value": value}), without
        else:
            yield Reason(code=f"{code}_overall", values=values), without


def _trouble(shown: Rows, usual_late_share: float) -> tuple[str, dict[str, str]]:
    """The most concrete figure that is really out of the ordinary."""
    for code, column, least in (
        ("overdue_share", snapshot.OVERDUE, max(0.1, usual_late_share)),
        ("slow_share", snapshot.SLOW, 0.6),
        ("late_share", snapshot.LATE, 1.25 * usual_late_share),
    ):
        if shown[column] >= least:
            return code, {"share": f"{shown[column]:.0%}"}
    return "slow", {}


def _name(part: Part, order: Mapping[str, Any], code: int) -> tuple[str, str]:
    if part.field == HOUR_OF_DAY:
        return "hour", f"{code:02}:00"
    if part.field == WEEKDAY:
        return "weekday", str(code + 1)
    value = order.get(part.field)
    if value is None:
        return part.field, "?"
    return part.field, f"{str(value)[: part.length]}…" if part.length else str(value)


def _promise(features: Features, row: Rows, encoded: Encoded) -> Iterator[tuple[Reason, Rows]]:
    if features.durations is None:
        return
    effects = features.baseline.predict(encoded)
    usual = from_log(effects[:, DURATION], features.durations.typical)[0]
    unit, length = next(
        (unit, length)
        for unit, length, least in (("days", DAY, 3), ("hours", HOUR, 3), ("minutes", MINUTE, 0))
        if usual >= least * length
    )
    digits = 0 if unit == "minutes" else 1
    spans = {"allowed": encoded.window[0], "usual": usual}
    values = {name: f"{round(span / length, digits):g}" for name, span in spans.items()}
    without = row.copy()
    without[TIGHTNESS] = features.durations.usual_tightness
    # A promise that is longer than the usual time reads as a reason against, if both are given.
    if float(values["allowed"]) <= float(values["usual"]):
        yield Reason(code=f"tight_{unit}", values=values), without
    elif row[TIGHTNESS] > features.durations.usual_tightness:
        yield Reason(code="little_slack", values={}), without


def _fields(
    features: Features, row: Rows, order: Mapping[str, Any], encoded: Encoded
) -> Iterator[tuple[Reason, Rows]]:
    encoder = features.encoder
    names = list(dict.fromkeys([*encoder.digits, *encoder.number_sources]))
    names = [name for name in names if name != WINDOW]
    ordinary = _ordinary(encoder, encoded, names)
    rows = features.own(ordinary, features.baseline.predict(ordinary))
    rows[:, LIVE], rows[:, features.own_width :] = row[LIVE], row[features.own_width :]
    for name, without in zip(names, rows, strict=True):
        if reason := _field_reason(encoder, name, order, encoded):
            yield reason, without


def _ordinary(encoder: Encoder, encoded: Encoded, names: Sequence[str]) -> Encoded:
    """The order once for each name, with that field unremarkable: the median, or a new category."""
    copies = encoded[np.zeros(len(names), int)]
    usual = np.append(encoder.usual, np.zeros(len(encoder.often_unknown)))
    sources, parts = encoder.number_sources, encoder.parts
    for place, name in enumerate(names):
        copies.parts[place, [part.field == name for part in parts]] = 1 << 63
        own = [source == name for source in sources]
        copies.numbers[place, own] = usual[own]
    return copies


def _field_reason(
    encoder: Encoder, name: str, order: Mapping[str, Any], encoded: Encoded
) -> Reason | None:
    if name == WEEKDAY:
        return Reason(code="day_of_week", values={})
    if name == HOUR_OF_DAY:
        hour = int(encoded.parts[0, encoder.parts.index(Part(field=name))])
        return Reason(code="time_of_day", values={"time": f"{hour:02}:00"})
    field, value = name, order.get(name)
    if value is None:
        return Reason(code="field_unknown", values={"field": field})
    if name not in encoder.plain_numbers:
        text = to_text(value) if name in encoder.times else str(value)
        return Reason(code="field_value", values={"field": field, "value": text})
    usual = encoder.usual[encoder.plain_numbers.index(name)]
    numbers = {"value": _number(value), "usual": _number(usual)}
    if numbers["value"] == numbers["usual"]:
        return None
    return Reason(code="field_number", values={"field": field} | numbers)


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
