"""A user-defined recognition model, which replaces the paper's and works on NumPy arrays."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Array, Backend
from ..model.network import Layers
from ..support import checks


@runtime_checkable
class RecognitionModel(Protocol):
    """The interface of a user-defined recognition model.

    Training also requires ``learn(x, marginals, rate)``, which takes one step toward ``marginals``.
    Checkpointing requires ``parameters``: a readable and writable list of all the model's arrays.
    """

    def guess(self, x: np.ndarray) -> Sequence[ArrayLike]:
        """Return initial marginals: one (cases, units) array of probabilities per hidden layer."""


class RecognitionAdapter:
    """Wraps a user-defined recognition model: validates and transfers its arrays."""

    def __init__(self, recognition: Any, units: tuple[int, ...], backend: Backend) -> None:
        self.wrapped_model, self.units, self.backend = recognition, units, backend

    def guess(self, visible: Array) -> Layers:
        output = self.wrapped_model.guess(self.backend.to_host(visible))
        name = "the recognition model's guess"
        if not isinstance(output, list | tuple):
            raise ValueError(f"{name} must be a list of hidden-layer arrays, not {type(output)}")
        layers = [checks.validate_bit_cases(layer, name=name) for layer in output]
        shapes = [layer.shape for layer in layers]
        if shapes != (expected := [(len(visible), units) for units in self.units[1:]]):
            raise ValueError(f"{name} has shapes {shapes}, but the hidden layers are {expected}")
        return [visible, *map(self.backend.copy_to_device, layers)]

    def learn(self, layers: Layers, rate: float) -> None:
        x, *marginals = map(self.backend.to_host, layers)
        self.wrapped_model.learn(x, marginals, rate)

    @property
    def parameters(self) -> list[np.ndarray]:
        return [np.asarray(array) for array in self.wrapped_model.parameters]


def check_trainable(recognition: object, checkpointed: bool) -> None:
    if not (isinstance(recognition, RecognitionModel) and hasattr(recognition, "learn")):
        raise ValueError(
            "recognition must have the methods guess(x) and learn(x, marginals, rate), "
            f"which a {type(recognition).__name__} lacks"
        )
    if checkpointed and not hasattr(recognition, "parameters"):
        raise ValueError("checkpoint requires recognition.parameters, a list of arrays")
