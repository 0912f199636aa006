"""The interface between the algorithms and a layer of any kind.

Given its input t, a layer's state s has probability ``exp(s·t + b(s))`` divided by the partition
function, where b is the log base measure. So every kind passes its state unchanged through the
weights.
"""

from abc import ABC, abstractmethod

import numpy as np

from ..backend import Array, Backend, Number, Stream
from .correlation import Correlation


class Kind(ABC):
    """Arrays are (cases, units), as in the back end. Sums are float64, with one per case."""

    # a row with 1 for each Gaussian visible unit, or None if there is none
    gaussian: Array | None = None
    correlation: Correlation | None = None  # set if the Gaussian columns' noise is correlated

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @abstractmethod
    def mean(self, total: Array, bias: Array) -> Array:
        """Return the expected state, given the input ``total + bias``."""

    @abstractmethod
    def draw(self, means: Array, stream: Stream) -> Array:
        """Sample a state from the distribution with these ``means``."""

    def sample_from_logits(self, total: Array, bias: Array, stream: Stream) -> Array:
        return self.draw(self.mean(total, bias), stream)

    def sample_observed_states(self, cases: Array, stream: Stream) -> Array:
        """Return states for ``cases``, sampling any entries that are probabilities."""
        return self.draw(cases, stream)

    def compute_initial_means(self, bias: Array) -> Array:
        """Return the row of means given only ``bias``: the initial value of missing entries."""
        return self.mean(0 * bias[None], bias)

    @abstractmethod
    def compute_log_partition(self, inputs: Array) -> Array:
        """Return the log of the sum over the layer's states, given ``inputs``."""

    def compute_log_base_measure(self, states: Array) -> Array:
        """Return the log base measure: the negative energy of ``states`` at zero input."""
        return self.backend.zeros(len(states), np.float64)

    @abstractmethod
    def entropy(self, means: Array) -> Array:
        """Return each unit's additional term in Eq. 3 when it is unclamped, at these ``means``."""

    @abstractmethod
    def fit_biases(self, means: Array, case_count: int) -> Array:
        """Return the biases of independent units with these ``means`` over ``case_count`` cases."""

    # The annealing path runs from independent units with biases ``base``, at β = 0, to the model,
    # whose biases are ``base + slope``. ``beta`` has shape (cases, 1) or (1, 1).

    def compute_tempered_log_partition(
        self, total: Array, slope: Array, base: Array, beta: Array
    ) -> Array:
        return self.compute_log_partition(beta * (total + slope) + base)

    def sample_tempered(
        self, total: Array, slope: Array, base: Array, beta: Array, stream: Stream
    ) -> Array:
        return self.sample_from_logits(beta * (total + slope), base, stream)

    def anneal(
        self,
        total: Array,
        slope: Array,
        base: Array,
        betas: tuple[Number, Number],
        log_weights: Array,
        stream: Stream,
    ) -> Array:
        """Move the summed-out layer from one β to the next, as ``Backend.anneal_summed_out``."""
        zero = self.backend.zeros((1, 1))
        old, new = (self.backend.compute_linear_combination([(zero, 1.0)], beta) for beta in betas)
        log_weights += self.compute_tempered_log_partition(total, slope, base, new)
        log_weights -= self.compute_tempered_log_partition(total, slope, base, old)
        return self.sample_tempered(total, slope, base, new, stream)


def sum_rows(layer: Array) -> Array:
    return layer.sum(axis=1, dtype=np.float64)
