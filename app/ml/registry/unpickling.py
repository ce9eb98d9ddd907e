"""Opening a saved pipeline."""

import io
import pickle
import warnings
from typing import Any

_OUR_CLASSES = {
    ("sklearn.pipeline", "Pipeline"),
    ("app.ml.steps", "OrderFeatures"),
    ("app.ml.steps", "LateClassifier"),
}


def ours(pickled: bytes) -> Any:
    """The attributes of a pipeline that we trained, and of its steps: all that scoring needs.

    They are plain data, so this runs no code from the file, and needs no scikit-learn, which would
    cost a serving process 100 MB and a second of start-up.
    """
    return _AttributesOnly(io.BytesIO(pickled)).load()


def anything(pickled: bytes) -> Any:
    """A user's own pipeline. This runs whatever code the file names."""
    import joblib
    from sklearn.exceptions import InconsistentVersionWarning

    # The probes judge whether another library version matters.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return joblib.load(io.BytesIO(pickled))


class _Attributes:
    """Takes the place of each of our classes."""


class _AttributesOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if (module, name) not in _OUR_CLASSES:
            raise pickle.UnpicklingError(f"{module}.{name} has no place in it")
        return _Attributes
