"""What alerts change, measured on the orders that were left alone at random."""

from collections.abc import Mapping

import polars as pl
from pydantic import BaseModel, Field

from app.domain import intervals
from app.domain.evaluation import ratio
from app.domain.intervals import Interval, Share
from app.domain.policy import Policy
from app.files.zones import to_wall


class Control(BaseModel):
    """Would-be alerts that were left alone, beside orders like them that could be helped."""

    orders: int
    late: int
    precision: float | None = Field(description="Free of the alerts' own effect")
    precision_interval: Interval | None
    compared: int = Field(default=0, description="The orders of both groups behind the effect")
    left_alone_late_rate: float | None = None
    alerted_late_rate: float | None = None
    effect: float | None = Field(default=None, description="The first rate less the second")
    effect_interval: Interval | None = None


def control_group(
    orders: pl.DataFrame, policies: Mapping[int, Policy], zone: str
) -> Control | None:
    """`orders` are stored decisions. It is None if none was made while there was a group."""
    shares = {version: float(policy.control_share) for version, policy in policies.items()}
    share = pl.col("checkout_policy_version").replace_strict(shares, return_dtype=pl.Float64)
    trial = orders.with_columns(share=share).filter(pl.col("share") > 0)
    if trial.is_empty():
        return None
    trial = trial.drop_nulls("y_true")
    alone = trial.filter(held_back="control")
    late, placed = alone["y_true"].to_numpy(), to_wall(alone["ordered_at"], zone).to_numpy()
    blocks = intervals.blocks_of(placed) if len(late) else None
    control = Control(
        orders=len(late),
        late=int(late.sum()),
        precision=ratio(late.sum(), len(late)),
        precision_interval=intervals.of_share_in_blocks(late, blocks),
    )
    strata = _strata(trial, [version for version, policy in policies.items() if policy.shadow])
    return control.model_copy(update=_effect(strata)) if strata else control


def _strata(trial: pl.DataFrame, in_shadow: list[int]) -> list[tuple[Share, Share]]:
    """The late orders among those left alone and among the others, in each set of like orders.

    An order belongs to a group from the moment when it was first flagged, because nobody could
    help it before that. Its final decision may already show that help. Orders are alike if they
    had the same chance of being left alone, and were flagged at the same stage.
    """
    at_checkout = pl.col("checkout_alert") | pl.col("checkout_held_back").is_not_null()

    def when_flagged(name: str) -> pl.Expr:
        return pl.when(at_checkout).then(f"checkout_{name}").otherwise(name)

    held_back = when_flagged("held_back")
    flagged = trial.filter(
        when_flagged("alert") | held_back.is_not_null(),
        # The cap stops orders of both groups alike, and in shadow nobody is helped.
        held_back.ne_missing("capacity"),
        ~when_flagged("policy_version").is_in(in_shadow),
    )
    is_alone, late = held_back.eq_missing("control"), pl.col("y_true")
    counts = flagged.group_by("share", at_checkout.alias("stage"), maintain_order=True).agg(
        late_alone=(late & is_alone).sum(),
        alone=is_alone.sum(),
        late_others=(late & ~is_alone).sum(),
        others=(~is_alone).sum(),
    )
    return [((a, n), (b, m)) for _, _, a, n, b, m in counts.iter_rows() if n and m]


def _effect(strata: list[tuple[Share, Share]]) -> dict[str, object]:
    """With Mantel and Haenszel's weights, under which a set counts by its smaller group."""
    sizes = [n * m / (n + m) for (_, n), (_, m) in strata]
    left_alone = alerted = 0.0
    parts = []
    for size, (alone, others) in zip(sizes, strata, strict=True):
        weight, first, second = size / sum(sizes), alone[0] / alone[1], others[0] / others[1]
        left_alone, alerted = left_alone + weight * first, alerted + weight * second
        parts.append((weight, first - second, intervals.of_difference(alone, others) or (-1, 1)))
    return {
        "compared": sum(n + m for (_, n), (_, m) in strata),
        "left_alone_late_rate": left_alone,
        "alerted_late_rate": alerted,
        "effect": left_alone - alerted,
        "effect_interval": intervals.of_weighted_sum(parts),
    }
