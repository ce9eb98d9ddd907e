import polars as pl
import pytest

from app.errors import BadInput

START = pl.datetime(2025, 3, 1, 9) + pl.duration(days=pl.int_range(pl.len()))


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"real": pl.col("real") * 24},
        {name: START + pl.duration(days=name) for name in ("planned", "real")},
    ],
    ids=["one unit", "days and hours", "times"],
)
def test_two_columns_that_together_tell_the_outcome_stop_the_reading(history_of, transit, columns):
    with pytest.raises(BadInput, match=r'planned and real together.*--drop "real"'):
        history_of(transit.with_columns(**columns))


def test_the_user_drops_one_of_the_pair_or_shows_that_checkout_sends_both(history_of, transit):
    assert [field.name for field in history_of(transit, drop=["real"]).fields] == ["planned", "kg"]
    assert len(history_of(transit, like={"planned": 1, "real": 1}).fields) == 2


def test_a_pair_that_only_makes_lateness_likely_is_kept(history_of, transit):
    is_late = pl.col("real") + pl.col("kg") / 3 > pl.col("planned") + 2
    assert len(history_of(transit.with_columns(is_late=is_late).drop("kg")).fields) == 2
