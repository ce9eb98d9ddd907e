import pandas as pd
import polars as pl
import pytest

from app import notebook


def test_a_file_and_both_kinds_of_frame_score_as_the_command_does(
    business, model_folder, history_file, monkeypatch
):
    business.adopt(model_folder)
    for name, value in business.env.items():
        monkeypatch.setenv(name, value)
    orders = pl.read_parquet(history_file).tail(300).sample(fraction=1, shuffle=True, seed=0)
    orders.write_parquet(path := business.folder / "orders.parquet")
    business.run("score", path, "--out", out := business.folder / "scored.parquet")
    expected = pl.read_parquet(out)["late_probability"].to_list()

    assert len(set(expected)) > 250
    for given in (path, orders, pd.DataFrame(orders.to_dict(as_series=False))):
        assert notebook.score(given).tolist() == pytest.approx(expected, abs=1e-9)
