"""Fit the one model that all peers serve, and save it in the form that each of them loads.

Reads orders with a `late` label from standard input, as JSON, and writes to the working folder.
"""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from benchmarks.peers.frame import to_frame
from benchmarks.peers.order import CATEGORIES, FEATURES, UNKNOWN, Order


def main() -> None:
    rows = json.load(sys.stdin)
    # The trees split category codes as numbers. ONNX turns a true categorical split into a chain
    # of comparisons, which would slow the fastest peer.
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=UNKNOWN)
    pipeline = make_pipeline(
        make_column_transformer((codes, CATEGORIES), remainder="passthrough"),
        # ONNX compares in single precision; so must the rest, to take the same branches.
        FunctionTransformer(np.float32),
        LGBMClassifier(
            n_estimators=200,
            num_leaves=15,
            learning_rate=0.05,
            min_child_samples=100,
            n_jobs=1,
            verbose=-1,
        ),
    ).fit(to_frame([Order(**row) for row in rows]), [row["late"] for row in rows])

    joblib.dump(pipeline, "pipeline.joblib")
    categories = pipeline[0].named_transformers_["ordinalencoder"].categories_
    Path("categories.json").write_text(json.dumps([known.tolist() for known in categories]))
    booster = pipeline[-1].booster_
    booster.save_model("model.txt")
    inputs = [("features", FloatTensorType([None, len(FEATURES)]))]
    graph = convert_lightgbm(booster, initial_types=inputs, zipmap=False)
    Path("model.onnx").write_bytes(graph.SerializeToString())


if __name__ == "__main__":
    main()
