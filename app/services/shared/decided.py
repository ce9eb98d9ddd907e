"""Stored orders with the decision that was really made on each, at checkout or later."""

from collections.abc import Sequence

import polars as pl

from app.domain.costs import PRICES
from app.domain.decisions import counts_as_alert, uses_a_call
from app.domain.lateness import ENDED
from app.domain.period import Period
from app.ml.data.schema import CORE
from app.services.shared import stored
from app.services.shared.installation import Installation
from app.store import watches
from app.store.periods import Which

_DECISION = ("late_probability", "threshold", "alert", "held_back", "policy_version")
_MAY_BE_HELPED = pl.col("checkout_alert") | pl.col("checkout_held_back").eq_missing("waiting")


def with_final_decisions(
    installation: Installation, which: Which, columns: Sequence[str] = (), *, live_only: bool
) -> pl.DataFrame:
    """The columns of `stored.placed`, `columns`, each order's own prices, and these:

    - `late_probability`, `threshold`, `alert`, `held_back`, `policy_version`, `short_notice`, and
      `model_version` if it is in `columns`: of the final decision. A watched order that has none
      is unalerted, with a null probability.
    - `timely_probability`: as it was at the decision time, even if a later look alerted.
    - `final_at`: when a watched order's final decision was made.
    - `checkout_probability`, `checkout_alert`, `checkout_held_back`, `checkout_policy_version`.
    - `watch`, `look_at` and `in_control`: null unless the order is watched.
    """
    wanted = ["order_id", *_DECISION, *PRICES, "watch", "look_at", "in_control", *columns]
    frame = stored.placed(installation, which, wanted, live_only=live_only)
    with installation.database.read() as connection:
        decisions = watches.decisions_in(connection, which)
    final = decisions.with_columns(
        timely=pl.col("late_probability").first().over("order_id")
    ).unique("order_id", keep="last")
    frame = frame.join(
        final.select("order_id", pl.exclude("order_id").name.prefix("final_")),
        on="order_id",
        how="left",
        maintain_order="left",
    )
    is_watched = pl.col("watch").is_not_null()

    def of_final(name: str, at_checkout: str | None = None) -> pl.Expr:
        return pl.when(is_watched).then(f"final_{name}").otherwise(at_checkout or name)

    versions = ["policy_version", *({"model_version"} & set(columns))]
    return frame.with_columns(
        *(pl.coalesce(f"final_{name}", name).alias(name) for name in ("threshold", *versions)),
        late_probability=of_final("late_probability"),
        timely_probability=of_final("timely", "late_probability"),
        alert=of_final("alert").fill_null(False),
        held_back=of_final("held_back"),
        short_notice=pl.col("final_short_notice").fill_null(False),
        checkout_probability="late_probability",
        checkout_alert=pl.col("alert").fill_null(False),
        checkout_held_back="held_back",
        checkout_policy_version="policy_version",
    ).select(pl.exclude("^final_.*$"), final_at="final_decided_at")


def judged(frame: pl.DataFrame) -> pl.DataFrame:
    """Adds `y_pred`, `y_score`, `can_alert` and `waiting` to a frame that also has `y_true`."""
    is_made = uses_a_call(pl.col("alert"), pl.col("held_back")).fill_null(False)
    is_undecided = pl.col("watch").eq_missing("waiting") & pl.col("look_at").is_not_null()
    return frame.with_columns(
        y_pred=counts_as_alert(is_made, pl.col("short_notice"), pl.col("y_true")),
        y_score=pl.col("timely_probability").fill_null(0),
        # An order that ended before its decision time would have alerted at no threshold.
        can_alert=pl.col("timely_probability").is_not_null(),
        waiting=is_undecided & ENDED.is_null() & pl.col("y_true").is_null(),
    )


def for_learning(installation: Installation, period: Period) -> pl.DataFrame:
    """The core columns, the `fields` as stored, and whether anybody could have helped the order."""
    frame = with_final_decisions(installation, period, ["fields"], live_only=False)
    is_later = pl.col("final_at").is_not_null() & ~_MAY_BE_HELPED
    return frame.drop_nulls("promised_at").select(
        *CORE,
        "_known_through",
        "fields",
        _probability="checkout_probability",
        _alerted=_MAY_BE_HELPED,
        _later_probability=pl.when(is_later).then("late_probability"),
        _alerted_later=is_later & pl.col("alert"),
    )
