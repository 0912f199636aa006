"""Real-valued units: normal distributions with their input as mean and variance 1.

Each column has a separate variance, because its unit is the value divided by that column's sd.
``Columns`` holds the sds, and ``learning.training_data`` learns them.
"""

import math

from ..backend import Array, Stream
from .kind import Kind, sum_rows

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussian(Kind):
    def mean(self, total: Array, bias: Array) -> Array:
        return total + bias

    def draw(self, means: Array, stream: Stream) -> Array:
        return means + self.backend.normal(means.shape, stream)

    def sample_observed_states(self, cases: Array, stream: Stream) -> Array:
        return cases

    def compute_initial_means(self, bias: Array) -> Array:
        return 0 * bias[None]  # the column's mean

    def compute_log_partition(self, inputs: Array) -> Array:
        return inputs.shape[1] * LOG_ROOT_TWO_PI - self.compute_log_base_measure(inputs)

    def compute_log_base_measure(self, states: Array) -> Array:
        return -0.5 * sum_rows(states * states)

    def entropy(self, means: Array) -> Array:
        # The spread adds 0.5 nats of entropy and subtracts 0.5 from the log base measure.
        return 0 * means + LOG_ROOT_TWO_PI

    def fit_biases(self, means: Array, case_count: int) -> Array:
        return means

    # On the annealing path the variance is 1/β, and the means equal the model's for every β.
    # Scaling the weights by β instead would shrink their squares faster than the hidden biases
    # that balance them, and the hidden units would stay at 0 until β is almost 1.

    def compute_tempered_log_partition(
        self, total: Array, slope: Array, base: Array, beta: Array
    ) -> Array:
        return total.shape[1] * LOG_ROOT_TWO_PI - beta[:, 0] * self.compute_log_base_measure(
            total + slope + base
        )

    def sample_tempered(
        self, total: Array, slope: Array, base: Array, beta: Array, stream: Stream
    ) -> Array:
        sd = self.backend.xp.maximum(beta, 1e-12) ** -0.5
        return total + slope + base + sd * self.backend.normal(total.shape, stream)
