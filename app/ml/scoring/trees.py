"""Scoring LightGBM's trees with NumPy, all of their splits at once.

Importing LightGBM would bring scikit-learn and pandas into every serving process.
This takes numeric splits only, on rows with no NaN.
"""

import numpy as np

from app.ml.data.plain import Floats, Rows

_MOST_LEAVES = 16
_ROWS_AT_ONCE = 256


class Trees:
    """Each split that sends a row right rules out the leaves on its left, as bits of a mask.

    A tree's leftmost leaf that is not ruled out is the one that the row reaches.
    """

    def __init__(self, text_model: str) -> None:
        blocks = text_model.partition("end of trees")[0].split("Tree=")[1:]
        trees = [dict(line.split("=") for line in b.splitlines() if "=" in line) for b in blocks]
        shape = (max(int(tree["num_leaves"]) for tree in trees), len(trees))
        assert shape[0] <= _MOST_LEAVES
        self._column = np.zeros(shape, np.intp)
        self._threshold = np.full((*shape, 1), np.inf)
        self._rules_out = np.zeros((*shape, 1), np.uint16)
        self._values = np.zeros((len(trees), _MOST_LEAVES))
        self._first_value = np.arange(len(trees))[:, None] * _MOST_LEAVES - 1
        for number, tree in enumerate(trees):
            self._add(number, {name: values.split() for name, values in tree.items()})

    def log_odds(self, rows: Rows) -> Floats:
        if len(rows) > _ROWS_AT_ONCE:
            starts = range(0, len(rows), _ROWS_AT_ONCE)
            return np.concatenate([self.log_odds(rows[at : at + _ROWS_AT_ONCE]) for at in starts])
        goes_right = rows.T.astype(float, order="C")[self._column] > self._threshold
        ruled_out = np.bitwise_or.reduce(goes_right * self._rules_out)
        # Adding one turns over the bits up to the lowest that is not set, and no others.
        leaf = np.bitwise_count(ruled_out ^ (ruled_out + 1))
        # A running sum adds in one order, so a row scores the same alone and in a batch.
        total: Floats = self._values.take(self._first_value + leaf).cumsum(axis=0)[-1]
        return total

    def _add(self, number: int, tree: dict[str, list[str]]) -> None:
        leaves: list[float] = []

        def walk(node: int) -> None:
            if node < 0:
                return leaves.append(float(tree["leaf_value"][~node]))
            first = len(leaves)
            walk(int(tree["left_child"][node]))
            self._column[node, number] = int(tree["split_feature"][node])
            self._threshold[node, number] = float(tree["threshold"][node])
            self._rules_out[node, number] = 2 ** len(leaves) - 2**first
            return walk(int(tree["right_child"][node]))

        walk(0 if len(tree["leaf_value"]) > 1 else ~0)
        self._values[number, : len(leaves)] = leaves
