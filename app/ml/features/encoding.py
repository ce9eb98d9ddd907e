"""Orders as arrays: numbers, and categories as hashes, so that no value is ever out of range."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import groupby
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.domain.times import DAY, HOUR, wall_clock
from app.ml.data.history import History
from app.ml.data.plain import Floats, Hashes, Ints, Plain

Orders: TypeAlias = Mapping[str, Sequence[Any] | NDArray[Any]]
"""Column by column: times as instants, categories in their canonical spelling."""

HOUR_OF_DAY = "_hour"
WEEKDAY = "_weekday"
WINDOW = "_window"

_LONGEST_CODE = 12
_FEWEST_CODES = 60
_FLOAT32_LIMIT = 1e30
_MOST_REMEMBERED = 65_536


def digest(text: str) -> int:
    """The same in every process and release, unlike `hash`."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


class _Digests(dict[str | None, bytes]):
    """For each value of one category, the digests of its parts, packed as NumPy will read them."""

    def __init__(self, lengths: list[int | None], family: list["_Digests"]) -> None:
        """It joins a family, which shares one limit however many categories a model has."""
        self._lengths, self._family = lengths, family
        family.append(self)

    def __missing__(self, value: str | None) -> bytes:
        if sum(map(len, self._family)) >= _MOST_REMEMBERED:
            max(self._family, key=len).clear()
        digests = [digest((value or "")[:length]) for length in self._lengths]
        self[value] = packed = array("Q", digests).tobytes()
        return packed

    def of(self, values: Iterable[str | None]) -> Hashes:
        packed = b"".join(map(self.__getitem__, values))
        return np.frombuffer(packed, np.uint64).reshape(-1, len(self._lengths))


class Part(Plain):
    """A category, or its first `length` characters: the area that a postcode lies in."""

    field: str
    length: int | None = None


class Keys(Plain):
    """Ways to group orders. Each key is a combination of parts; the empty one groups them all."""

    members: list[list[int]]
    part_count: int

    def of(self, parts: Hashes) -> Hashes:
        """For each order and key, a hash that names both the key and the order's value of it."""
        mix, salt = self._mixing
        return parts @ mix + salt

    @cached_property
    def _mixing(self) -> tuple[Hashes, Hashes]:
        mix = np.zeros((self.part_count, len(self.members)), np.uint64)
        for key, members in enumerate(self.members):
            mix[members, key] = [digest(f"{members}:{part}") | 1 for part in members]
        return mix, np.array([digest(str(members)) for members in self.members], np.uint64)


def look_up(hashes: Hashes, rows: NDArray[Any], wanted: Hashes) -> NDArray[Any]:
    """The rows of `wanted` among sorted `hashes`. The last row is zeros, for those not there."""
    place = hashes.searchsorted(wanted)
    place[hashes.take(place, mode="clip") != wanted] = -1
    return rows.take(place, axis=0)


@dataclass(frozen=True, slots=True)
class Encoded:
    parts: Hashes
    numbers: Floats
    window: Floats
    """From the order to its promise, in microseconds; zero for a model without promises."""

    def __getitem__(self, rows: Any) -> "Encoded":
        return Encoded(self.parts[rows], self.numbers[rows], self.window[rows])


class Encoder(Plain):
    timezone: str
    date_promises: bool
    has_clock: bool
    has_window: bool
    window_is_number: bool
    """Without durations to hold it against, the window is a number like any other."""
    digits: dict[str, int]
    """Of each category."""
    text_parts: list[Part]
    plain_numbers: list[str]
    times: list[str]
    usual: Floats = np.empty(0)
    least: Floats = np.empty(0)
    greatest: Floats = np.empty(0)
    often_unknown: Ints = np.empty(0, np.int64)
    """The numbers whose absence is a fact of its own."""

    @classmethod
    def fit(cls, history: History, sample: pl.DataFrame) -> Self:
        has_clock = history.has("ordered_at")
        has_window = has_clock and history.has("promised_at")
        digits = {f.name: f.digits for f in history.fields if f.kind == "category"}
        blank = cls(
            timezone=history.timezone,
            date_promises=history.date_promises,
            has_clock=has_clock,
            has_window=has_window,
            window_is_number=has_window and not history.has_durations,
            digits=digits,
            text_parts=[part for name in digits for part in _parts(sample[name])],
            plain_numbers=[f.name for f in history.fields if f.kind == "number"],
            times=[f.name for f in history.fields if f.kind == "time" and has_clock],
        )
        numbers = blank._read(blank.columns(sample)).numbers
        unknown = np.isnan(numbers)
        numbers = np.where(unknown.all(axis=0), 0, numbers.clip(-_FLOAT32_LIMIT, _FLOAT32_LIMIT))
        least, usual, greatest = np.nanquantile(numbers, [0.001, 0.5, 0.999], axis=0).reshape(3, -1)
        often_unknown = np.flatnonzero(unknown.sum(axis=0) >= 20)
        seen = {"least": least, "usual": usual, "greatest": greatest}
        return blank.model_copy(update=seen | {"often_unknown": often_unknown})

    @property
    def fields(self) -> list[str]:
        return [*self.digits, *self.plain_numbers, *self.times]

    @property
    def inputs(self) -> list[str]:
        return ["ordered_at"] * self.has_clock + ["promised_at"] * self.has_window + self.fields

    @property
    def parts(self) -> list[Part]:
        """What each column of `Encoded.parts` is."""
        return self.text_parts + [Part(field=HOUR_OF_DAY), Part(field=WEEKDAY)] * self.has_clock

    @property
    def number_sources(self) -> list[str]:
        """The field that each column of `Encoded.numbers` comes from."""
        names = self.plain_numbers + self.times + [WINDOW] * self.window_is_number
        names += [HOUR_OF_DAY, WEEKDAY] * self.has_clock
        return names + [names[column] for column in self.often_unknown]

    def columns(self, frame: pl.DataFrame) -> Orders:
        return {
            name: frame[name].to_list() if name in self.digits else frame[name].to_numpy()
            for name in self.inputs
        }

    def encode(self, orders: Orders) -> Encoded:
        encoded = self._read(orders)
        numbers = encoded.numbers
        unknown = np.isnan(numbers)
        np.copyto(numbers, self.usual, where=unknown)
        np.minimum(np.maximum(numbers, self.least, out=numbers), self.greatest, out=numbers)
        numbers = np.concatenate([numbers, unknown.take(self.often_unknown, axis=1)], axis=1)
        return Encoded(encoded.parts, numbers, encoded.window)

    def _read(self, orders: Orders) -> Encoded:
        count = len(next(iter(orders.values())))
        parts = np.empty((count, len(self.text_parts) + 2 * self.has_clock), np.uint64)
        for name, columns, digests in self._categories:
            parts[:, columns] = digests.of(orders[name])
        numbers: list[Any] = [orders[name] for name in self.plain_numbers]
        window = np.zeros(count)
        if self.has_clock:
            ordered_at = np.asarray(orders["ordered_at"], np.int64)
            numbers += [
                (np.asarray(orders[name], float) - ordered_at) / HOUR for name in self.times
            ]
            if self.has_window:
                window = np.maximum(np.asarray(orders["promised_at"], float) - ordered_at, 0)
            if self.window_is_number:
                numbers.append(np.log1p(window / HOUR))
            day, clock = np.divmod(wall_clock(ordered_at, self.timezone), DAY)
            weekday = (day + 3) % 7
            parts[:, -2], parts[:, -1] = clock // HOUR, weekday
            numbers += [clock / HOUR, weekday]
        return Encoded(parts, np.array(numbers, float).reshape(len(numbers), count).T, window)

    @cached_property
    def _categories(self) -> list[tuple[str, slice, _Digests]]:
        """Each with its columns of `Encoded.parts`."""
        found, start = [], 0
        family: list[_Digests] = []
        for name, parts in groupby(self.text_parts, lambda part: part.field):
            lengths = [part.length for part in parts]
            columns = slice(start, start := start + len(lengths))
            found.append((name, columns, _Digests(lengths, family)))
        return found


def _parts(values: pl.Series) -> list[Part]:
    """A category itself, and if it holds short codes, those of their prefixes that group them."""
    parts = [Part(field=values.name)]
    codes = values.drop_nulls().unique()
    is_code = codes.str.contains(r"\d") & (codes.str.len_chars() <= _LONGEST_CODE)
    if len(codes) < _FEWEST_CODES or is_code.sum() < 0.9 * len(codes):
        return parts
    groups = 4
    for length in range(1, _LONGEST_CODE):
        count = codes.str.head(length).n_unique()
        if len(parts) <= 2 and 3 * groups <= count <= len(codes) / 3:
            parts.append(Part(field=values.name, length=length))
            groups = count
    return parts
