"""FastAPI with ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import onnxruntime

from benchmarks.peers.order import Encoder, Order
from benchmarks.peers.routes import create_app

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
encode = Encoder(Path.cwd())


def score(orders: Sequence[Order]) -> list[float]:
    (probabilities,) = session.run(["probabilities"], {"features": encode(orders)})
    return probabilities[:, 1].tolist()


app = create_app(score)
