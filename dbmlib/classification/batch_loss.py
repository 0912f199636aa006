"""The cross-entropy on one batch, at a point and along a line.

A layer's preactivation from the data is linear in the parameters. So along a line it takes
one product for all the trial steps, and those weights' gradient is only needed where a search ends.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..backend import Array
from .conjugate_gradient import Line
from .feedforward import ByLayer, Dropout, Feedforward, Masks, split_into_chunks


class Chunk(NamedTuple):
    x: Array
    marginals: Array | None
    masks: Masks


class BatchLoss:
    """The mean against one-hot ``targets``, computed a few cases at a time."""

    def __init__(
        self,
        net: Feedforward,
        x: Array,
        marginals: Array | None,
        targets: Array,
        dropout: Dropout | None = None,
    ) -> None:
        active_dropout = dropout if dropout and (dropout.inputs or dropout.hidden) else None
        next_masks = (
            active_dropout.create_mask_sampler(net)
            if active_dropout
            else lambda _: [None] * len(net.units)
        )
        chunk_size_factor = (
            1 if active_dropout else net.backend.chunk_size_factor
        )  # the same masks on every back end
        parts = split_into_chunks(chunk_size_factor, x, marginals, targets)
        self.net, self.cases, self.targets = net, len(x), [part[2] for part in parts]
        self.parts = [Chunk(inputs, top, next_masks(len(inputs))) for inputs, top, _ in parts]

    def compute_input_preactivations(self, vector: Array) -> list[ByLayer]:
        return [self.net.compute_input_preactivations(vector, *part) for part in self.parts]

    def at(self, vector: Array) -> "Trial":
        return Trial(self, vector, self.compute_input_preactivations(vector))


class Trial:
    """Making one does not wait for the device. ``summed_loss`` stays there."""

    def __init__(self, batch: BatchLoss, parameters: Array, preactivations: list[ByLayer]) -> None:
        net, backend = batch.net, batch.net.backend
        self.batch, self.parameters, self.preactivations = batch, parameters, preactivations
        self.summed_loss, self._sums = backend.zeros(1, np.float64), backend.zeros(len(parameters))
        self._errors = []
        for part, targets, inputs in zip(batch.parts, batch.targets, preactivations, strict=True):
            *layers, log_p = net.forward(parameters, *part, inputs)
            self.summed_loss -= (targets * log_p).sum(dtype=np.float64)
            # The floor, far below rounding, keeps slow denormals out of the errors.
            error = backend.xp.exp(backend.xp.maximum(log_p, -40.0)) - targets
            self._errors.append(net.backward(parameters, layers, part.masks, error, self._sums))

    @cached_property
    def loss(self) -> float:
        return float(self.summed_loss[0]) / self.batch.cases

    @cached_property
    def gradient(self) -> Array:
        gradient = self._sums.copy()
        for part, errors in zip(self.batch.parts, self._errors, strict=True):
            self.batch.net.add_input_gradients(*part, errors, gradient)
        gradient *= 1 / self.batch.cases
        return gradient

    def along(self, step: Array) -> Line:
        combine, changes = (
            self.batch.net.backend.compute_linear_combination,
            self.batch.compute_input_preactivations(step),
        )

        def at(length: float) -> tuple[Trial, float]:
            preactivations = [
                {layer: combine([(change[layer], length), (start[layer], 1.0)]) for layer in start}
                for start, change in zip(self.preactivations, changes, strict=True)
            ]
            trial = Trial(
                self.batch, combine([(step, length), (self.parameters, 1.0)]), preactivations
            )
            slope = sum(trial._slopes(changes), trial._sums @ step)
            return trial, float(slope) / self.batch.cases

        return at

    def _slopes(self, changes: list[ByLayer]) -> Iterator[Array]:
        for errors, change in zip(self._errors, changes, strict=True):
            yield from (errors[layer].reshape(-1) @ change[layer].reshape(-1) for layer in change)
