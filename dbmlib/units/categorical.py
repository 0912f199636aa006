"""One-hot groups of units, each encoding a categorical value such as a letter or a label."""

import numpy as np

from ..backend import Array, Backend, Stream
from .kind import Kind, sum_rows

# Far below rounding error. Clipping here keeps slow denormals out of the gradients.
MIN_LOG_ODDS = -40.0


class Categorical(Kind):
    """Any number of consecutive one-hot groups, each of ``size`` units."""

    def __init__(self, backend: Backend, size: int) -> None:
        super().__init__(backend)
        self.size = size
        self._suffix_sum_matrix = backend.asarray(np.tri(size))

    def mean(self, total: Array, bias: Array) -> Array:
        odds, _ = self._compute_odds(total + bias)
        return (odds / odds.sum(axis=1, keepdims=True)).reshape(total.shape)

    def draw(self, means: Array, stream: Stream) -> Array:
        """Sample each unit given that all earlier units are 0, and keep the first that is 1."""
        backend, probabilities = self.backend, means.reshape(-1, self.size)
        remaining_mass = backend.xp.maximum(
            backend.matmul(probabilities, self._suffix_sum_matrix), 1e-30
        )
        successes = backend.draw(probabilities / remaining_mass, stream)
        return (successes * (backend.matmul(successes, self._suffix_sum_matrix.T) < 1.5)).reshape(
            means.shape
        )

    def compute_log_partition(self, inputs: Array) -> Array:
        odds, max_inputs = self._compute_odds(inputs)
        per_group = max_inputs + self.backend.xp.log(odds.sum(axis=1, keepdims=True))
        return sum_rows(per_group.reshape(len(inputs), -1))

    def entropy(self, means: Array) -> Array:
        xp = self.backend.xp
        return -means * xp.log(xp.maximum(means, 1e-30))

    def fit_biases(self, means: Array, case_count: int) -> Array:
        return np.log((means * case_count + 1) / (case_count + self.size))

    def _compute_odds(self, inputs: Array) -> tuple[Array, Array]:
        """Return, per group, the odds relative to the most probable unit, and that unit's input."""
        xp, groups = self.backend.xp, inputs.reshape(-1, self.size)
        max_inputs = groups.max(axis=1, keepdims=True)
        return xp.exp(xp.maximum(groups - max_inputs, MIN_LOG_ODDS)), max_inputs
