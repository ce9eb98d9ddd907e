"""Chooses, from the data, the keys that orders are grouped by.

A key is judged by how well its groups' other periods predict this one. Orders of the same period
share their luck, which would make any key that tells periods apart look good.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import TypeAlias

import numpy as np

from app.ml.data.plain import Floats, Hashes, Ints
from app.ml.features.encoding import WEEKDAY, Keys, Part

_Key: TypeAlias = tuple[int, ...]
_Guess: TypeAlias = Callable[[Floats], Floats]

_MOST_COMBINED_KEYS = 4
_MOST_LIVE_KEYS = 6
_PARTS_TO_COMBINE = 5
_PRIOR_ORDERS = 20
_LEAST_COMBINED_GAIN = 0.001
_LEAST_LIVE_GAIN = 0.0001
_LUCK = 4
"""Over the number of orders, about the most that a key with nothing to it gains by chance."""
_PRICE_OF_A_PART = 0.85


def single_keys(parts: Sequence[Part]) -> Keys:
    return Keys(members=[[], *([part] for part in range(len(parts)))], part_count=len(parts))


def combined_keys(
    names: Sequence[Part], parts: Hashes, period: Ints, target: Floats, residual: Floats
) -> Keys:
    """Every part, and the combinations, such as routes, that explain what single parts leave."""

    def guesses(key: _Key) -> list[_Guess]:
        return [_from_other_periods(_groups(parts, key), period)]

    strongest = sorted(
        (part for part, name in enumerate(names) if name.length is None),
        key=lambda part: -_explained(guesses((part,)), target - target.mean())[0],
    )[:_PARTS_TO_COMBINE]
    pairs: list[_Key] = list(combinations(sorted(strongest), 2))
    candidates = {key: guesses(key) for key in pairs}
    residual = _within(period, residual)
    least = max(_LEAST_COMBINED_GAIN, _LUCK / len(residual))
    chosen: list[_Key] = []
    while len(chosen) < _MOST_COMBINED_KEYS:
        if not (best := _take_best(candidates, residual, least)):
            break
        key, residual = best
        chosen.append(key)
        wider = (tuple(sorted({*key, part})) for part in strongest)
        candidates |= {each: guesses(each) for each in wider if each not in chosen}
    return Keys(members=[*single_keys(names).members, *map(list, chosen)], part_count=len(names))


def live_keys(
    names: Sequence[Part], keys: Keys, parts: Hashes, periods: Sequence[Ints], residual: Floats
) -> Keys:
    """All orders together, and the keys whose values have good and bad spells of their own."""

    def guesses(key: _Key) -> list[_Guess]:
        groups = _groups(parts, key)
        return [_from_last_period(groups, period) for period in periods]

    def useful(keys: Iterable[_Key]) -> dict[_Key, list[_Guess]]:
        least = max(_LEAST_LIVE_GAIN, _LUCK / len(residual))
        return {k: each for k in keys if _explained(each := guesses(k), residual)[0] > least}

    residual = _within(periods[0], residual)
    whole = [part for part, name in enumerate(names) if name.length is None]
    candidates = useful(
        tuple(key) for key in keys.members if key and all(names[p].field != WEEKDAY for p in key)
    )
    singles = [part for part in whole if (part,) in candidates]
    singles.sort(key=lambda part: -_explained(candidates[(part,)], residual)[0])
    candidates |= useful(combinations(sorted(singles[:_PARTS_TO_COMBINE]), 2))
    chosen: list[list[int]] = [[]]
    while len(chosen) <= _MOST_LIVE_KEYS and (best := _take_best(candidates, residual, -1)):
        key, residual = best
        chosen.append(list(key))
    return Keys(members=chosen, part_count=keys.part_count)


def _within(period: Ints, residual: Floats) -> Floats:
    """Without what all orders of a period share."""
    place = np.unique(period, return_inverse=True)[1]
    return residual - (np.bincount(place, residual) / np.bincount(place))[place]


def _take_best(
    candidates: dict[_Key, list[_Guess]], residual: Floats, least: float
) -> tuple[_Key, Floats] | None:
    """Removes the candidate that explains most, and gives it with what it leaves unexplained."""
    gains = {key: _explained(guesses, residual)[0] for key, guesses in candidates.items()}
    best = max(gains, key=lambda key: gains[key] * _PRICE_OF_A_PART ** len(key), default=None)
    if best is None or gains[best] < least:
        return None
    return best, _explained(candidates.pop(best), residual)[1]


def _explained(guesses: Sequence[_Guess], residual: Floats) -> tuple[float, Floats]:
    """The share of the variance that the guesses predict, and the rest."""
    left = residual
    for guess in guesses:
        guessed = guess(left)
        left = left - guessed * np.clip(guessed @ left / (guessed @ guessed + 1e-12), 0, 2)
    return float(1 - (left @ left + 1e-12) / (residual @ residual + 1e-12)), left


def _from_other_periods(groups: Ints, period: Ints) -> _Guess:
    cells = np.unique(groups * (period.max() + 1) + period, return_inverse=True)[1]
    weight = np.bincount(groups)[groups] - np.bincount(cells)[cells] + _PRIOR_ORDERS
    return lambda x: (np.bincount(groups, x)[groups] - np.bincount(cells, x)[cells]) / weight


def _from_last_period(groups: Ints, period: Ints) -> _Guess:
    places, cells = np.unique(groups * (period.max() + 2) + period, return_inverse=True)
    follows = (np.diff(places, prepend=places[0]) == 1)[cells]
    weight = follows / (np.bincount(cells)[cells - 1] + _PRIOR_ORDERS)
    return lambda x: np.bincount(cells, x)[cells - 1] * weight


def _groups(parts: Hashes, key: Sequence[int]) -> Ints:
    hashes = Keys(members=[list(key)], part_count=parts.shape[1]).of(parts)[:, 0]
    return np.unique(hashes, return_inverse=True)[1]
