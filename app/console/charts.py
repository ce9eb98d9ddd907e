"""The geometry of charts, in percent of the plot, so that one drawing fits any width."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from app.domain.evaluation import Row

_MOST_TICKS = 5


@dataclass(frozen=True)
class Axis:
    """From zero to `top`."""

    top: float = 1
    step: float = 0.25

    @classmethod
    def reaching(cls, highest: float, *, whole: bool = False) -> Self:
        """With round ticks."""
        rough = max((highest or 1) / _MOST_TICKS, 1 if whole else 0)
        power = 10 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
        return cls(step * math.ceil((highest or 1) / step), step)

    @property
    def ticks(self) -> list[float]:
        return [n * self.step for n in range(round(self.top / self.step) + 1)]

    def across(self, value: float) -> float:
        return round(100 * value / self.top, 2)

    def down(self, value: float) -> float:
        return round(100 - 100 * value / self.top, 2)


def line(points: Iterable[tuple[float | None, float | None]], x: Axis, y: Axis) -> str:
    """A polyline's `points`. Those with an undefined ratio are left out."""
    placed = (f"{x.across(a)},{y.down(b)}" for a, b in points if a is not None and b is not None)
    return " ".join(dict.fromkeys(placed))


def figures(row: Row) -> dict[str, float | None]:
    """A row with its cells laid flat, under the names by which pages and scripts show them."""
    own = {name: getattr(row, name) for name in Row.model_fields if name != "confusion"}
    return own | dict(row.confusion)
