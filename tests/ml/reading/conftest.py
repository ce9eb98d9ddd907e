import numpy as np
import polars as pl
import pytest

from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.reading.histories import read_history


@pytest.fixture
def opened(tmp_path):
    """The table and the options of a file that holds this text, or this frame as CSV."""

    def opened(content, **given):
        options = FileOptions("Asia/Ho_Chi_Minh", **given)
        text = content if isinstance(content, str) else content.write_csv()
        (tmp_path / "orders").write_text(text, "utf-8")
        return read_table(tmp_path / "orders", options), options

    return opened


@pytest.fixture
def transit():
    """Simulated orders with planned and real days in transit. Neither alone tells the outcome."""
    random = np.random.default_rng(0)
    planned, real = random.integers(1, 6, (2, 300))
    kg = random.uniform(1, 9, 300).round(1)
    return pl.DataFrame({"planned": planned, "real": real, "kg": kg, "is_late": real > planned})


@pytest.fixture
def history_of(opened):
    def history_of(content, *, drop=(), like=None, **given):
        return read_history(*opened(content, **given), drop=drop, like=like)

    return history_of
