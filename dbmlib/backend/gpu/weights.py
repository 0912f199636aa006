"""A weight matrix on the GPU. However many terms an update has, it takes one product."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..reference import Array, Number, OuterTerm, Weights
from .launch import MAX_TERMS, as_contiguous

MAX_FLOAT16_WEIGHT = 2**14  # the check for divergence stops a run before it passes float16's 65504


class LazySum(NamedTuple):
    """A layer's input from two sides. The kernel that reads them adds them, at no extra launch."""

    total: Array
    more: Array | None = None

    def __add__(self, other: Array) -> Array:
        return self.total + self.more + other


def as_lazy_sum(total: Array) -> LazySum:
    return total if isinstance(total, LazySum) else LazySum(total)


class CupyWeights(Weights):
    backend: Any  # the CupyBackend that created these weights
    rounded: Array | None = None  # a float16 copy of the values

    def up(self, below: Array, add: Array | None = None) -> Array:
        total = self._multiply(below, transposed=False)
        return total if add is None else LazySum(total, add)

    def down(self, above: Array, add: Array | None = None) -> Array:
        total = self._multiply(above, transposed=True)
        return total if add is None else LazySum(total, add)

    def _multiply(self, layer: Array, transposed: bool) -> Array:
        return self.backend.matmul(layer, self.values.T if transposed else self.values)

    def ascend(self, terms: Sequence[OuterTerm], momentum: Number, shrink: Number) -> None:
        if not 0 < len(terms) <= MAX_TERMS:
            return super().ascend(terms, momentum, shrink)
        self._apply_update(*self._compute_gradient(terms), momentum, shrink, None)

    def ascend_and_probe(
        self,
        terms: Sequence[OuterTerm],
        momentum: Number,
        shrink: Number,
        below: Array,
        above: Array,
    ) -> tuple[Array, Array]:
        step, factor = self._compute_gradient(terms)
        self._apply_update(step, factor, momentum, shrink, step)
        return self.backend.matmul(above, step.T), self.backend.matmul(below, step)

    def _compute_gradient(self, terms: Sequence[OuterTerm]) -> tuple[Array, Number]:
        """The sum of the terms, as a matrix and a factor."""
        backend = self.backend
        if len(terms) == 1:
            below, above, factor = terms[0]
            return backend.matmul(below.T, above), factor
        cases = sum(len(below) for below, _, _ in terms)
        left, right = (backend.empty((cases, units)) for units in self.shape)
        lefts = [(as_contiguous(below), 1.0) for below, _, _ in terms]
        rights = [(as_contiguous(above), factor) for _, above, factor in terms]
        size = left.size + right.size
        backend.kernels["stack"].launch_per_entry(size, left, left.size, lefts, right, rights)
        return backend.matmul(left.T, right), 1.0

    def _apply_update(self, *arguments: Array) -> None:
        if self.velocity is None:
            self.velocity = self.backend.zeros(self.shape)
        kernel = self.backend.kernels["ascend"]
        parameters = self.values, self.velocity, self.rounded
        kernel.launch_per_entry(self.values.size, *parameters, *arguments)


class Float16Weights(CupyWeights):
    """Products read a float16 copy and a float16 layer, and sum in float32."""

    rounded: Array

    def __init__(self, backend: Any, values: np.ndarray, velocity: np.ndarray | None) -> None:
        super().__init__(backend, values, velocity)
        self.rounded = backend.round_to_float16(self.values)

    def _multiply(self, layer: Array, transposed: bool) -> Array:
        matrix = self.rounded.T if transposed else self.rounded
        return self.backend.blas.product(self.backend.round_to_float16(layer), matrix)

    def ascend(self, terms: Sequence[OuterTerm], momentum: Number, shrink: Number) -> None:
        super().ascend(terms, momentum, shrink)
        if not 0 < len(terms) <= MAX_TERMS:  # then no kernel has refreshed the copy
            self.rounded[...] = self.backend.round_to_float16(self.values)
