"""Columns that are filled in after checkout. A model that learns from one only looks good."""

from functools import cached_property

import numpy as np
import polars as pl

from app.domain.times import DAY, HOUR, MINUTE, SECOND
from app.files import zones
from app.files.cells import sample_of, share
from app.ml.data.column_reasons import Why, because
from app.ml.data.history import History
from app.ml.data.schema import Field
from app.ml.reading import column_names as says

_NEARLY_ALL = 0.98
_PERFECT_AUC = 0.99
_ENOUGH = 10
MOST_ORDERS = 50_000


class LeakageCheck:
    """Compares each field of a history with its outcomes.

    The methods that look for evidence return a key of `column_reasons.SENTENCES`, or None.
    """

    def __init__(self, history: History) -> None:
        orders = history.frame.with_columns(_late=history.labels(), _withdrawn=history.withdrawn())
        self._all = sample_of(orders, MOST_ORDERS)
        # Among orders not yet due, anything that changes with the calendar would tell the outcome.
        self._due = sample_of(orders.drop_nulls("_late"), MOST_ORDERS)
        self._late = self._due["_late"]
        self._undelivered = self._due["delivered_at"].is_null() & history.has("delivered_at")
        self._timezone = history.timezone

    def why(self, field: Field, words: str, *, vouched_for: bool) -> Why | None:
        """Why the field must be left out, if it must.

        If the user has vouched for it, only evidence in the data counts, and its name does not.
        """
        if evidence := self._by_blanks(field.name) or self._by_content(field, words):
            return because(evidence)
        if vouched_for:
            return None
        values = self._all[field.name]
        if field.kind == "time":
            is_after = comes_after_checkout(self._all, values, words)
            return because("later_times") if is_after else None
        is_flag = values.drop_nulls().n_unique() <= 2
        if says.afterwards(words) and (is_flag or not says.what_is_sent(words)):
            return because("later_by_name")
        return None

    def _by_blanks(self, name: str) -> str | None:
        blank = self._due[name].is_null()
        if _implies(self._undelivered, blank) and _implies(~self._undelivered, ~blank, 0.5):
            return "blank_until_delivered"
        for these, said in ((blank, "blank"), (~blank, "filled")):
            if self._only_when_late(these):
                return f"{said}_only_if_late"
            if _implies(self._late, these) and _implies(~self._late, ~these, 0.8):
                return f"{said}_if_late"
        for these, said in ((blank, "blank"), (~blank, "filled")):
            if self._only_when_on_time(these):
                return f"{said}_only_if_on_time"
        if _implies(self._all[name].is_not_null(), self._all["_withdrawn"], 0.8):
            return "filled_if_cancelled"
        return None

    def _by_content(self, field: Field, words: str) -> str | None:
        values = self._due[field.name]
        if field.kind == "time":
            return self._by_times(values)
        # A long way or a storm may make lateness all but certain, and is still known at checkout.
        if says.circumstance(words):
            return None
        if (
            field.kind == "number"
            and not says.planned(words)
            and (why := self._by_durations(values, words))
        ):
            return why
        if separates(values, self._late):
            return "tells_late"
        if values.count() and self._only_when_late(
            (values != values.drop_nulls().mode().min()).fill_null(False)
        ):
            return "varies_only_if_late"
        if (
            field.kind == "category"
            and values.n_unique() <= 20
            and separates(values, self._undelivered)
        ):
            return "tells_delivered"
        return None

    def _only_when_late(self, these: pl.Series) -> bool:
        return _implies(these, self._late) and share(these.filter(self._late)) > 0.05

    def _only_when_on_time(self, these: pl.Series) -> bool:
        """Most orders are on time anyway, so this needs many late ones to be missing."""
        expected = share(self._late) * int(these.sum())
        found = int((these & self._late).sum())
        is_common = share(these.filter(~self._late)) > 0.05
        return expected >= _ENOUGH and found <= (1 - _NEARLY_ALL) * expected and is_common

    def _by_durations(self, values: pl.Series, words: str) -> str | None:
        for said, actual in self._durations:
            gap = (values - actual).abs()
            if gap.count() >= 2 * _ENOUGH and share(gap <= 0.5) >= _NEARLY_ALL:
                return said
        if self._beyond_the_promise(values) > (0.6 if says.duration(words) else _NEARLY_ALL):
            return "follows_time_taken"
        return None

    @cached_property
    def _durations(self) -> list[tuple[str, pl.Series]]:
        """The time taken and the delay, in each unit and rounding that a report might use."""

        def day(name: str) -> pl.Series:
            return zones.to_wall(self._due[name], self._timezone) // DAY

        found = []
        for start, said in (
            ("ordered_at", "time_taken"),
            ("promised_at", "delay"),
        ):
            elapsed = self._due["delivered_at"] - self._due[start]
            exact = [elapsed / unit for unit in (SECOND, MINUTE, HOUR, DAY)]
            rounded = [whole for span in exact[1:] for whole in (span.floor(), span.ceil())]
            for span in (*exact, *rounded, day("delivered_at") - day(start)):
                # Where nearly all orders take about as long, any steady number would match.
                if span.count() and share((span - span.median()).abs() <= 1 / 2) < 0.9:
                    found.append((said, span))
        return found

    def _beyond_the_promise(self, values: pl.Series) -> float:
        """The partial rank correlation with the time taken, given the time promised."""
        ranks = (
            self._due.select(
                value=values,
                taken=pl.col("delivered_at") - pl.col("ordered_at"),
                window=(pl.col("promised_at") - pl.col("ordered_at")).fill_null(0),
            )
            .drop_nulls()
            .select(pl.all().rank() - pl.all().rank().mean())
        )
        if ranks.height < 5 * _ENOUGH:
            return 0
        value, taken, window = (column.to_numpy() for column in ranks)
        value, taken = (
            rank - window * (rank @ window) / max(window @ window, 1) for rank in (value, taken)
        )
        return float(abs(value @ taken) / max(np.linalg.norm(value) * np.linalg.norm(taken), 1))

    def _by_times(self, values: pl.Series) -> str | None:
        since_delivery = values - self._due["delivered_at"]
        if since_delivery.count() >= _ENOUGH and share(since_delivery.abs() <= MINUTE) > 0.5:
            return "time_of_delivery"
        after_checkout = share(values > self._due["ordered_at"]) > 0.5
        if after_checkout and separates(values - self._due["promised_at"], self._late):
            return "tells_beside_promise"
        return None


def comes_after_checkout(orders: pl.DataFrame, times: pl.Series, words: str) -> bool:
    """Whether a column of times, one for each order, records things that happened after it."""
    wait = times - orders["ordered_at"]
    is_before = share(wait <= MINUTE) >= _NEARLY_ALL
    # A date alone is read as its midnight, so only an earlier day surely comes before the order.
    if is_before and share(wait < -DAY) > 0.5:
        return False
    if says.afterwards(words):
        return True
    if is_before or says.planned(words) or not wait.count():
        return False
    # Planned times fall on quarter hours, or at a few set distances from the order or the promise.
    has_clock = (times % DAY).drop_nulls().n_unique() > 2
    if has_clock and share(times % (15 * MINUTE) == 0) >= _NEARLY_ALL:
        return False
    few = min(5, wait.count() // _ENOUGH) if has_clock else 1
    gaps = (wait, times - orders["promised_at"])
    return not any(0 < gap.drop_nulls().n_unique() <= few for gap in gaps)


def _implies(cause: pl.Series, effect: pl.Series, how_often: float = _NEARLY_ALL) -> bool:
    """Whether the effect comes with the cause on enough orders, and is less common without it."""
    return (
        _ENOUGH <= int(cause.sum()) < len(cause)
        and share(effect.filter(cause)) >= how_often
        and share(effect.filter(~cause)) < 0.9
    )


def separates(values: pl.Series, outcome: pl.Series) -> bool:
    """Whether the values separate the two outcomes all but perfectly."""
    orders = pl.DataFrame({"value": values, "outcome": outcome})
    if values.dtype == pl.String:
        # Each half is scored by the rates in the other half. Otherwise a value that occurs once
        # would predict its own order perfectly.
        orders = orders.with_columns(
            half=pl.Series(np.random.default_rng(0).random(len(values)) < 0.5)
        )
        rates = orders.group_by("value", half=~pl.col("half")).agg(rate=pl.mean("outcome"))
        orders = orders.join(rates, on=["value", "half"], how="left", nulls_equal=True).select(
            "outcome", value=pl.col("rate").fill_null(share(outcome))
        )
    orders = orders.drop_nulls()
    positives = int(orders["outcome"].sum())
    negatives = orders.height - positives
    if min(positives, negatives) < _ENOUGH:
        return False
    ranks = float(orders["value"].rank().filter(orders["outcome"]).sum())
    auc = (ranks - positives * (positives + 1) / 2) / (positives * negatives)
    return max(auc, 1 - auc) >= _PERFECT_AUC
