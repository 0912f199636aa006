"""The network that a DBM unrolls into (section 4.2), forward and backward."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from ..backend import Array, Backend, Number, Stream

CASE_CHUNK_SIZE = 1000  # few enough that a layer's activities stay in the cache
Masks = list[Array | None]  # for the top marginals, the inputs, then each hidden layer
ByLayer = dict[int, Array]  # under the index of the weights that lead into the layer


@dataclass(frozen=True)
class Dropout:
    """The fractions of inputs and of hidden units to drop. The rest are scaled to compensate."""

    inputs: float
    hidden: float
    seed: int
    batch: Number

    def create_mask_sampler(self, net: "Feedforward") -> Callable[[int], Masks]:
        """Each call gives the next cases' masks. They repeat, as line searches need."""
        backend, stream = net.backend, self._stream()
        drop_rates = [
            self.hidden * net.feedback,
            self.inputs,
            *[self.hidden] * (len(net.units) - 2),
        ]

        def mask(cases: int, units: int, fraction: float) -> Array:
            retained = backend.draw(backend.zeros((cases, units)) + (1 - fraction), stream)
            return retained * (1 / (1 - fraction))

        layers = list(zip((net.units[-2], *net.units[:-1]), drop_rates, strict=True))
        return lambda cases: [mask(cases, *layer) if layer[1] else None for layer in layers]

    def _stream(self) -> Stream:
        streams = [Stream(self.seed, f"dropout {batch}") for batch in np.ravel(self.batch)]
        if np.ndim(self.batch):
            streams[0].state = np.array([stream.state for stream in streams], np.uint64)
        return streams[0]


@dataclass(frozen=True)
class Feedforward:
    """Sigmoid layers, then a softmax. The parameters are one vector, for conjugate gradients.

    With ``feedback``, the DBM's top marginals are a second input, to the layer below the top.
    """

    backend: Backend
    units: tuple[int, ...]  # the inputs, each hidden layer, the classes
    feedback: bool

    @property
    def feedback_layer(self) -> int | None:
        """Which weight matrix the top marginals' input is added to."""
        return len(self.units) - 4 if self.feedback else None

    def split(self, vector: Array) -> tuple[Array, list[Array], list[Array]]:
        """Views of the feedback matrix, the weights and the biases. The softmax's come last."""
        shapes: list[tuple[int, ...]] = [(self.units[-2], self.units[-3])] if self.feedback else []
        for below, above in zip(self.units, self.units[1:], strict=False):
            shapes += [(below, above), (above,)]
        views, first = [], 0
        for shape in shapes:
            views.append(vector[first : first + prod(shape)].reshape(shape))
            first += prod(shape)
        feedback = views.pop(0) if self.feedback else None
        return feedback, views[0::2], views[1::2]

    def compute_input_preactivations(
        self, vector: Array, x: Array, marginals: Array, masks: Masks
    ) -> ByLayer:
        """Return the preactivations that come directly from the inputs and top marginals."""
        (feedback, weights, _), matmul, preactivations = self.split(vector), self.backend.matmul, {}
        if self.feedback_layer is not None:
            preactivations[self.feedback_layer] = matmul(_masked(marginals, masks[0]), feedback)
        return preactivations | {0: matmul(_masked(x, masks[1]), weights[0], preactivations.get(0))}

    def forward(
        self,
        vector: Array,
        x: Array,
        marginals: Array,
        masks: Masks | None = None,
        preactivations: ByLayer | None = None,
    ) -> list[Array]:
        """Each layer's activity before any dropout, inputs first; the last holds log P(class)."""
        backend, (_, weights, biases) = self.backend, self.split(vector)
        masks = masks or [None] * len(self.units)
        preactivations = preactivations or self.compute_input_preactivations(
            vector, x, marginals, masks
        )
        layers, total = [x], preactivations[0]
        for index, matrix in enumerate(weights[1:], 1):
            layers.append(backend.sigmoid(total, biases[index - 1]))
            total = backend.matmul(
                _masked(layers[-1], masks[index + 1]), matrix, preactivations.get(index)
            )
        scores, xp = total + biases[-1], backend.xp
        scores -= scores.max(axis=1, keepdims=True)
        return [*layers, scores - xp.log(xp.exp(scores).sum(axis=1, keepdims=True))]

    def backward(
        self, vector: Array, layers: list[Array], masks: Masks, error: Array, gradient: Array
    ) -> ByLayer:
        """Add to ``gradient``, except for the input weights, whose errors are returned."""
        backend, weights, errors = self.backend, self.split(vector)[1], {}
        _, for_weights, for_biases = self.split(gradient)
        for index in reversed(range(len(weights))):
            backend.add_column_sums(for_biases[index], 1.0, [(error, 1.0)])
            if index in (0, self.feedback_layer):
                errors[index] = error
            if index > 0:
                mask = masks[index + 1]
                for_weights[index] += backend.matmul(_masked(layers[index], mask).T, error)
                error = _masked(backend.matmul(error, weights[index].T), mask)
                error = backend.backpropagate_sigmoid(error, layers[index])
        return errors

    def add_input_gradients(
        self, x: Array, marginals: Array, masks: Masks, errors: ByLayer, gradient: Array
    ) -> None:
        """Add what ``backward`` left out."""
        (for_feedback, for_weights, _), matmul = self.split(gradient), self.backend.matmul
        for_weights[0] += matmul(_masked(x, masks[1]).T, errors[0])
        if self.feedback_layer is not None:
            for_feedback += matmul(_masked(marginals, masks[0]).T, errors[self.feedback_layer])

    def compute_layer(self, index: int, vector: Array, x: Array, marginals: Array | None) -> Array:
        """One of the arrays of ``forward``, for any number of cases."""
        parts = split_into_chunks(self.backend.chunk_size_factor, x, marginals)
        return self.backend.xp.concatenate([self.forward(vector, *part)[index] for part in parts])


def _masked(layer: Array, mask: Array | None) -> Array:
    return layer if mask is None else layer * mask


def split_into_chunks(chunk_size_factor: int, x: Array, *beside: Array | None) -> list[list[Array]]:
    cases = chunk_size_factor * CASE_CHUNK_SIZE
    return [
        [None if array is None else array[first : first + cases] for array in (x, *beside)]
        for first in range(0, len(x), cases)
    ]
