"""Columns that are filled in after checkout. A model that learns from one looks perfect and fails."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from app.domain.text import plain_words
from app.domain.times import DAY, HOUR, MINUTE, SECOND
from app.files.cells import spread
from app.ml.column_kinds import share
from app.ml.history import History
from app.ml.schema import Field

_AFTERWARDS = re.compile(
    r"\b(?:status|actual|delay(?:ed)?|late(?:ness)?|overdue|on ?time|delivered|cancell?(?:ed|ation)?"
    r"|picked|shipped|dispatched|arrived|completed|closed|updated|modified|signed|returned|failed"
    r"|failure|refund(?:ed)?|compensation|complaints?|attempts?|reviews?|rating|feedback|csat|nps"
    r"|outcome|breach(?:ed)?|y (?:true|pred|score)|trang thai|tinh trang|thuc te|danh gia|hoan tien"
    r"|khieu nai|boi thuong|ket qua|ly do|giao tre|tre han|(?:phut|ngay|gio) tre|so lan giao)\b"
    r"|^(?:alert|threshold|held back|control|model version|policy version)$"
)
_BEFOREHAND = re.compile(
    r"\b(?:avg|average|mean|median|rate|ratio|share|past|prior|prev(?:ious)?|historic(?:al)?|recent"
    r"|last \d+|\d+ ?(?:d|days)|current|checkout|max|allowed|trung binh|ty le)\b"
    r"|\b(?:seller|shop|store|merchant|restaurant|product|carrier|courier|driver|hub) (?:rating|review)"
    r"|\b(?:customer|member(?:ship)?|loyalty|account|vip|stock|traffic|weather|marital) status"
    r"|\b(?:weight|late night|thoi tiet|giao thong)\b"
)
_PLANNED = re.compile(
    r"\b(?:slot|window|sched(?:uled)?|plan(?:ned)?|expected|estimated?|est|eta|requested|preferred"
    r"|promised?|quoted|due|deadline|cut ?off|limit|target|du kien|hen|khung gio|han)\b"
)
_NEARLY_ALL = 0.98
_PERFECT_AUC = 0.99
_ENOUGH = 10
_MOST_ORDERS = 50_000


class Giveaways:
    """Judges fields against the outcomes of a history that holds them."""

    def __init__(self, history: History) -> None:
        # Among orders not yet due, anything that changes with the calendar would tell the outcome.
        orders = history.frame.with_columns(_late=history.labels(), _withdrawn=history.withdrawn())
        self._all = spread(orders, _MOST_ORDERS)
        self._orders = spread(orders.drop_nulls("_late"), _MOST_ORDERS)
        self._late = self._orders["_late"]
        self._has_deliveries = history.has("delivered_at")

    def why(self, field: Field, header: str, *, sent_at_checkout: bool) -> str | None:
        """Evidence in the data counts even against a field that checkout sends; a name does not."""
        words = plain_words(header)
        values = self._orders[field.name]
        planned = bool(_PLANNED.search(words))
        evidence = self._by_blanks(field.name)
        if field.kind == "time":
            evidence = evidence or self._by_times(values)
        else:
            evidence = evidence or self._by_values(values)
        if field.kind == "number" and not planned:
            evidence = evidence or self._by_durations(values)
        if evidence or sent_at_checkout:
            return evidence and f"it gives the outcome away: {evidence}"
        if field.kind == "time" and self._precedes_checkout(field.name):
            return None
        if _AFTERWARDS.search(words) and not _BEFOREHAND.search(words) and not planned:
            return "by its name, it is filled in after checkout; if checkout sends it, show that with --like"
        if field.kind == "time" and not planned and self._follows_checkout(field.name):
            return "its times fall after checkout; if checkout sends it, show that with --like"
        return None

    @cached_property
    def _undelivered(self) -> pl.Series:
        return self._orders["delivered_at"].is_null() & self._has_deliveries

    def _by_blanks(self, name: str) -> str | None:
        blank = self._orders[name].is_null()
        for these, said in ((blank, "blank"), (~blank, "filled in")):
            if _implies(these, self._late) and share(these.filter(self._late)) > 0.05:
                return f"it is {said} only for late orders"
            if _implies(self._late, these) and _implies(~self._late, ~these, 0.8):
                return f"it is {said} for every late order"
        if _implies(self._undelivered, blank) and _implies(~self._undelivered, ~blank, 0.5):
            return "it is blank until an order is delivered"
        if _implies(self._all[name].is_not_null(), self._all["_withdrawn"], 0.8):
            return "it is filled in when an order is cancelled"
        return None

    def _by_values(self, values: pl.Series) -> str | None:
        if _tells(values, self._late):
            return "it alone tells which orders were late"
        if (
            values.dtype == pl.String
            and values.n_unique() <= 20
            and _tells(values, self._undelivered)
        ):
            return "it tells which orders were delivered"
        return None

    def _by_durations(self, values: pl.Series) -> str | None:
        for start, said in (
            ("ordered_at", "the time that delivery took"),
            ("promised_at", "the delay"),
        ):
            elapsed = self._orders["delivered_at"] - self._orders[start]
            if (values - elapsed).count() < 2 * _ENOUGH:
                continue
            for unit in (SECOND, MINUTE, HOUR, DAY):
                for actual in (elapsed / unit, -elapsed / unit):
                    # Where nearly all orders take about as long, any steady number would match.
                    varies = share((actual - actual.median()).abs() < 1) < 0.6
                    if varies and share((values - actual).abs() <= 1) > 0.95:
                        return f"it is {said}"
        return None

    def _by_times(self, values: pl.Series) -> str | None:
        since_delivery = values - self._orders["delivered_at"]
        if since_delivery.count() >= _ENOUGH and share(since_delivery.abs() <= MINUTE) > 0.5:
            return "it is the time of delivery"
        if _tells(values - self._orders["promised_at"], self._late):
            return "beside the promise, it alone tells which orders were late"
        return None

    def _precedes_checkout(self, name: str) -> bool:
        wait = self._all[name] - self._all["ordered_at"]
        return (
            share(wait <= MINUTE) >= _NEARLY_ALL
            and share(wait < -DAY) + share(wait.abs() <= MINUTE) > 0.5
        )

    def _follows_checkout(self, name: str) -> bool:
        """A plan lies on the clock's quarters, or at set distances from the order or the promise."""
        times = self._all[name]
        wait = times - self._all["ordered_at"]
        if share(wait > MINUTE) <= 1 - _NEARLY_ALL:
            return False
        times_of_day = (times % DAY).drop_nulls().n_unique()
        on_quarters = share(times % (15 * MINUTE) == 0) >= _NEARLY_ALL and times_of_day > 2
        gaps = (gap.drop_nulls() for gap in (wait, times - self._all["promised_at"]))
        return not on_quarters and not any(
            0 < gap.n_unique() <= min(5, len(gap) // _ENOUGH) for gap in gaps
        )


def _implies(cause: pl.Series, effect: pl.Series, how_often: float = _NEARLY_ALL) -> bool:
    """On enough orders, and not because the effect holds for nearly all of them anyway."""
    return (
        int(cause.sum()) >= _ENOUGH
        and share(effect.filter(cause)) >= how_often
        and share(effect.filter(~cause)) < 0.9
        and (~cause).any()
    )


def _tells(values: pl.Series, outcome: pl.Series) -> bool:
    """Whether the values separate the two outcomes all but perfectly."""
    orders = pl.DataFrame({"value": values, "outcome": outcome})
    if values.dtype == pl.String:
        # Each half is scored by the other's rates, or rare values would seem to know their orders.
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
