"""Scoring from Python, with the same result as `latecall score`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.files.options import FileOptions
from app.files.table import Table, read_table
from app.services.evaluation.scoring import score_table
from app.services.shared.bodies import MOST_ROWS_IN_A_FILE, Upload, UploadOptions, validated
from app.services.shared.installation import Installation
from app.settings import Settings


def score(orders: Any, **file_options: Any) -> NDArray[np.float64]:
    """The active model's probabilities, of shape (orders,), under the live conditions of each.

    `orders` is a pandas or polars frame, or the path of a file. The options are the file options of
    `latecall score`, such as `timezone="Asia/Kolkata"`. Nothing is stored.
    """
    installation = Installation.open_to_read(Settings())
    options = validated(UploadOptions, file_options)
    try:
        if isinstance(orders, str | Path):
            upload = Upload(Path(orders), None, options, MOST_ROWS_IN_A_FILE)
            table = upload.table(installation.policy.timezone)
        else:
            table = _as_table(orders, options.for_files(installation.policy.timezone))
        _, read, scores = score_table(installation, table)
    finally:
        installation.database.close()
    # A row that was skipped keeps its place.
    result = np.full(len(table), np.nan)
    result[read.frame["_index"]] = scores
    return result


def _as_table(frame: Any, options: FileOptions) -> Table:
    """Through a file, so that a frame is read by the same rules as the command reads one."""
    with TemporaryDirectory(prefix="latecall-") as folder:
        if isinstance(frame, pl.DataFrame):
            frame.write_parquet(path := Path(folder, "orders.parquet"))
        else:
            frame.to_csv(path := Path(folder, "orders.csv"), index=False)
        return read_table(path, options, name="the frame", max_rows=MOST_ROWS_IN_A_FILE)
