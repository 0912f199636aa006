"""The mean of a network's parameters over its last updates (Polyak and Juditsky 1992).

A high rate keeps the chains moving, but adds noise to each update's parameters. That noise
cancels in the mean.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..backend import Array, Backend, Number
from ..model.network import Network

SAMPLES_PER_EPOCH = 20  # neighbouring updates are too correlated to be worth the copy


@dataclass
class Average:
    backend: Backend
    weights: list[Array]
    biases: list[Array]
    looks: int = 0  # the number of samples in the mean
    log_sds: list[Array] = field(default_factory=list)

    @classmethod
    def empty(cls, network: Network) -> Self:
        zeros = network.backend.zeros
        weights = [zeros(matrix.shape) for matrix in network.weights]
        biases, log_sds = ([0 * one for one in part] for part in (network.biases, network.log_sds))
        return cls(network.backend, weights, biases, 0, log_sds)

    def add(self, network: Network, due: Number = True) -> None:
        """Add the network to the mean. Of several recorded steps, only the ``due`` ones count."""
        looks = self.looks + np.cumsum(due)
        self.looks = int(looks[-1])
        fraction = due / np.maximum(looks, 1) if np.ndim(due) else 1 / self.looks
        now = (
            [matrix.get_dense_array() for matrix in network.weights]
            + network.biases
            + network.log_sds
        )
        for mean, value in zip(self.weights + self.biases + self.log_sds, now, strict=True):
            self.backend.compute_linear_combination(
                [(mean, 1 - fraction), (value, fraction)], out=mean
            )

    def copy_parameters_from(self, other: "Network | Average") -> None:
        """Discard the mean, and store a copy of ``other``'s parameters."""
        copy_to_device = self.backend.copy_to_device
        self.weights, self.biases = (list(map(copy_to_device, part)) for part in other.to_host())
        self.log_sds, self.looks = [vector.copy() for vector in other.log_sds], 1

    def to_host(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        to_host = self.backend.to_host
        return list(map(to_host, self.weights)), list(map(to_host, self.biases))


def is_sample_due(updates_left: Number, steps_per_epoch: int, epochs: int) -> Number:
    """Whether to sample this update. Samples are evenly spaced, back from the last update."""
    interval = max(1, steps_per_epoch // SAMPLES_PER_EPOCH)
    return (updates_left < epochs * steps_per_epoch) & (updates_left % interval == 0)
