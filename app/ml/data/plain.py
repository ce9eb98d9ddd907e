"""The parts of a model as plain data: what `model_dump` gives holds no object of any library."""

from functools import partial
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

_AS_LISTS = PlainSerializer(np.ndarray.tolist)

Floats: TypeAlias = Annotated[
    NDArray[np.float64], PlainValidator(partial(np.ascontiguousarray, dtype=np.float64)), _AS_LISTS
]
Hashes: TypeAlias = Annotated[
    NDArray[np.uint64], PlainValidator(partial(np.asarray, dtype=np.uint64)), _AS_LISTS
]
Ints: TypeAlias = Annotated[
    NDArray[np.int64], PlainValidator(partial(np.asarray, dtype=np.int64)), _AS_LISTS
]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.float32]


class Plain(BaseModel):
    """Saved models hold these fields by name: add new ones with defaults, and rename none."""

    model_config = ConfigDict(frozen=True, defer_build=True)
