"""A layer with units of several kinds, which may be interleaved in any order."""

from collections.abc import Callable, Mapping

import numpy as np

from ..backend import Array, Backend, Stream
from .kind import Kind


class Mixed(Kind):
    def __init__(self, backend: Backend, unit_indices: Mapping[Kind, np.ndarray]) -> None:
        super().__init__(backend)
        self._unit_indices = {
            kind: backend.asarray(indices, np.int64) for kind, indices in unit_indices.items()
        }
        self._order = backend.asarray(
            np.argsort(np.concatenate(list(unit_indices.values()))), np.int64
        )

    def mean(self, total: Array, bias: Array) -> Array:
        return self._map_and_merge(lambda kind, *part: kind.mean(*part), total, bias)

    def draw(self, means: Array, stream: Stream) -> Array:
        return self._map_and_merge(lambda kind, part: kind.draw(part, stream), means)

    def sample_observed_states(self, cases: Array, stream: Stream) -> Array:
        return self._map_and_merge(
            lambda kind, part: kind.sample_observed_states(part, stream), cases
        )

    def compute_initial_means(self, bias: Array) -> Array:
        return self._map_and_merge(lambda kind, part: kind.compute_initial_means(part), bias)

    def compute_log_partition(self, inputs: Array) -> Array:
        return sum(self._map_kinds(lambda kind, part: kind.compute_log_partition(part), inputs))

    def compute_log_base_measure(self, states: Array) -> Array:
        return sum(self._map_kinds(lambda kind, part: kind.compute_log_base_measure(part), states))

    def entropy(self, means: Array) -> Array:
        return self._map_and_merge(lambda kind, part: kind.entropy(part), means)

    def fit_biases(self, means: Array, case_count: int) -> Array:
        return self._map_and_merge(lambda kind, part: kind.fit_biases(part, case_count), means)

    def compute_tempered_log_partition(
        self, total: Array, slope: Array, base: Array, beta: Array
    ) -> Array:
        path = total, slope, base
        return sum(
            self._map_kinds(
                lambda kind, *part: kind.compute_tempered_log_partition(*part, beta), *path
            )
        )

    def sample_tempered(
        self, total: Array, slope: Array, base: Array, beta: Array, stream: Stream
    ) -> Array:
        return self._map_and_merge(
            lambda kind, *part: kind.sample_tempered(*part, beta, stream), total, slope, base
        )

    def _map_kinds(self, function: Callable[..., Array], *arrays: Array) -> list[Array]:
        return [
            function(kind, *(array.take(indices, axis=-1) for array in arrays))
            for kind, indices in self._unit_indices.items()
        ]

    def _map_and_merge(self, function: Callable[..., Array], *arrays: Array) -> Array:
        parts = self._map_kinds(function, *arrays)
        return self.backend.xp.concatenate(parts, axis=-1).take(self._order, axis=-1)
