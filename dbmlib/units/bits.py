"""Binary units, as in the paper. Every hidden layer consists of them."""

from types import ModuleType

import numpy as np

from ..backend import Array, Number, Stream
from .kind import Kind, sum_rows


class Bits(Kind):
    def mean(self, total: Array, bias: Array) -> Array:
        return self.backend.sigmoid(total, bias)

    def draw(self, means: Array, stream: Stream) -> Array:
        return self.backend.draw(means, stream)

    def sample_from_logits(self, total: Array, bias: Array, stream: Stream) -> Array:
        return self.backend.sample_from_logits(total, bias, stream)

    def compute_log_partition(self, inputs: Array) -> Array:
        xp = self.backend.xp  # This expression is several times as fast as xp.logaddexp.
        return sum_rows(xp.maximum(inputs, 0) + xp.log(1 + xp.exp(-abs(inputs))))

    def entropy(self, means: Array) -> Array:
        return compute_bit_entropy(means, self.backend.xp)

    def fit_biases(self, means: Array, case_count: int) -> Array:
        return compute_base_biases(means, case_count)

    def anneal(
        self,
        total: Array,
        slope: Array,
        base: Array,
        betas: tuple[Number, Number],
        log_weights: Array,
        stream: Stream,
    ) -> Array:
        return self.backend.anneal_summed_out(total, slope, base, betas, log_weights, stream)


def compute_bit_entropy(probabilities: Array, xp: ModuleType = np) -> Array:
    """Return each unit's entropy in nats, from its activation probability."""
    return -sum(p * xp.log(xp.maximum(p, 1e-30)) for p in (probabilities, 1 - probabilities))


def compute_base_biases(rates: np.ndarray, case_count: int) -> np.ndarray:
    """Return the biases of independent units, with add-one smoothing to keep them finite."""
    smoothed = (rates.astype(np.float64) * case_count + 1) / (case_count + 2)
    return np.log(smoothed / (1 - smoothed)).astype(np.float32)
