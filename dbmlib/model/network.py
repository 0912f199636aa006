"""A model's parameters as back-end arrays, on which the algorithms operate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..backend import Array, Backend, Number, Sum, Weights
from ..backend.reference import SumTerm
from ..units.bits import Bits
from ..units.columns import build_visible_kind
from ..units.kind import Kind
from .dbm import DBM, Recognition

Layers = list[Array]  # one (cases, units) array per layer, visible first


class Clamp(NamedTuple):
    """``free`` is 1 where an input is missing, and there ``values`` is 0."""

    values: Array
    free: Array

    @classmethod
    def from_nan_array(cls, backend: Backend, visible: np.ndarray) -> Self:
        """Build a clamp from ``visible``, in which NaN marks a missing value."""
        return cls(backend.asarray(np.nan_to_num(visible)), backend.asarray(np.isnan(visible)))

    def apply_to(self, visible: Array) -> Array:
        return self.values + self.free * visible


@dataclass
class Network:
    """``weights[l]`` joins layers ``l`` and ``l + 1``; ``biases[l]`` belongs to layer ``l``."""

    backend: Backend
    weights: list[Weights]
    biases: list[Array]
    bias_velocities: list[Array]
    kinds: list[Kind]  # of each layer
    log_sds: list[Array] = field(default_factory=list)  # set while training learns the Gaussian sds

    @classmethod
    def from_model(
        cls, model: DBM, backend: Backend, recognition: Recognition | None = None
    ) -> Self:
        """Copy the parameters of ``model``, or of ``recognition`` if given, to ``backend``."""
        weights, biases = model.weights, model.biases
        if recognition is not None:
            weights, biases = recognition.weights, [biases[0], *recognition.biases]
        return cls(
            backend,
            [backend.weights(matrix) for matrix in weights],
            [backend.copy_to_device(bias) for bias in biases],
            [backend.zeros(len(bias)) for bias in biases],
            cls.build_kinds(model, backend),
        )

    @staticmethod
    def build_kinds(model: DBM, backend: Backend) -> list[Kind]:
        return [build_visible_kind(model.columns, backend), *[Bits(backend)] * len(model.weights)]

    @property
    def top(self) -> int:
        """The index of the top layer, which is also the number of hidden layers."""
        return len(self.weights)

    def get_doubling_factor(self, depth: int) -> float:
        """Return 2 below the top layer, to compensate for the missing top-down input."""
        return 1.0 if depth == self.top else 2.0

    def compute_layer_input(
        self, depth: int, layers: Layers, from_below: Array | None = None
    ) -> Array:
        """Return a layer's preactivation without its bias, reusing ``from_below`` if given."""
        if from_below is None and depth > 0:
            from_below = self.weights[depth - 1].up(layers[depth - 1])
        if depth == self.top:
            return from_below
        return self.weights[depth].down(layers[depth + 1], add=from_below)

    def get_sampling_view(self) -> Self:
        """Return a view for Gibbs sweeps between two updates: see ``Weights.get_sampling_view``."""
        return replace(self, weights=[matrix.get_sampling_view() for matrix in self.weights])

    def ascend_biases(self, terms: Mapping[int, Sequence[SumTerm]], momentum: Number) -> None:
        """Update each layer's bias velocity with ``terms``, and add it to the biases."""
        velocities, biases = self.bias_velocities, self.biases
        self.backend.accumulate_sums(
            [Sum(terms[d], velocities[d], momentum, biases[d]) for d in terms]
        )

    def get_max_abs_parameter(self) -> float:
        """Return the largest absolute parameter, or NaN if any parameter is NaN."""
        magnitudes = [matrix.get_max_abs_parameter() for matrix in self.weights]
        return float(np.max(magnitudes + [float(abs(bias).max()) for bias in self.biases]))

    def to_host(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        biases = [self.backend.to_host(bias) for bias in self.biases]
        return [matrix.to_host() for matrix in self.weights], biases
