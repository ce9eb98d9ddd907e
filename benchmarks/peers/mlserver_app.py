"""MLServer with adaptive batching; its settings are in `mlserver_settings/`.

An order travels as JSON in one tensor. A tensor for each field would have MLServer validate and
merge sixteen objects a request.
"""

import gc
from pathlib import Path

from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput

from benchmarks.peers.booster import Booster
from benchmarks.peers.order import Order


class Late(MLModel):
    async def load(self) -> bool:
        self._score = Booster(Path.cwd())
        gc.freeze()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        orders = [Order.model_validate_json(text) for text in payload.inputs[0].data.root]
        output = ResponseOutput(
            name="late_probability", datatype="FP64", shape=[len(orders)], data=self._score(orders)
        )
        return InferenceResponse(model_name=self.name, outputs=[output])
