"""The back-end primitives, each dispatched to its kernel."""

import copy
import functools
from collections.abc import Sequence

import numba
import numpy as np

from ..reference import Backend, SumTerm, Weights, subtract_logistic_noise
from ..stream import Stream
from . import anneal, reductions, units
from .aligned import aligned_empty
from .arguments import as_bias_matrix, as_float32, require_shape
from .matrices import multiply_packed, pack_panels
from .scan import scan
from .target import CPU_NAME, HAS_PAIR_PRODUCTS, LANES
from .thread_pool import ThreadPool, get_default_thread_count
from .weights import PackedWeights

NO_STREAM = np.uint64(0)
MAX_REUSED_BLOCK_BYTES = 31 * 2**20  # glibc adapts to blocks of under 32 MiB

_get_thread_pool = functools.cache(ThreadPool)


class NumbaBackend(Backend):
    """Computes in float32, on ``threads`` threads: by default as many as the environment allows."""

    name = "numba"
    _weights_class = PackedWeights

    def __init__(self, threads: int | None = None) -> None:
        super().__init__(np.float32)
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self.threads = threads or get_default_thread_count()
        self._pool = _get_thread_pool(self.threads)
        # Once it has freed a block this large, glibc reuses the memory of smaller ones rather
        # than return it to the system, and fresh layers stop costing page faults.
        np.empty(MAX_REUSED_BLOCK_BYTES, np.uint8)

    def describe(self) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"Numba {numba.__version__} for {CPU_NAME}, {32 * LANES}-bit vectors, {threads}"

    def with_16_bit_products(self) -> Backend:
        if not HAS_PAIR_PRODUCTS:
            return self
        from .rounded_weights import RoundedWeights  # its kernels compile on import

        rounded = copy.copy(self)
        rounded._weights_class, rounded.product_bits = RoundedWeights, 16
        return rounded

    def weights(self, values: np.ndarray, velocity: np.ndarray | None = None) -> Weights:
        return self._weights_class(self, self._pool, values, velocity)

    def matmul(
        self, left: np.ndarray, right: np.ndarray, add: np.ndarray | None = None
    ) -> np.ndarray:
        if 0 in right.shape:
            return super().matmul(left, right, add)
        packed = pack_panels(self._pool, right, aligned_empty)
        return multiply_packed(self._pool, left, packed, right.shape, add)

    def sigmoid(self, total: np.ndarray, bias: np.ndarray, scale: float = 1.0) -> np.ndarray:
        return self._activate(total, bias, scale, False, NO_STREAM)

    def sample_from_logits(
        self, total: np.ndarray, bias: np.ndarray, stream: Stream, scale: float = 1.0
    ) -> np.ndarray:
        return self._activate(total, bias, scale, True, stream.take(total.shape))

    def _activate(
        self, total: np.ndarray, bias: np.ndarray, scale: float, sample: bool, start: np.uint64
    ) -> np.ndarray:
        queue, out = self._prepare(total)
        units.activate(
            queue, as_float32(total), as_bias_matrix(bias, out), scale, sample, start, out
        )
        return out

    def draw(self, probabilities: np.ndarray, stream: Stream) -> np.ndarray:
        queue, out = self._prepare(probabilities)
        units.draw(queue, as_float32(probabilities), stream.take(out.shape), out)
        return out

    def scan(
        self,
        hidden: np.ndarray,
        fields: np.ndarray,
        means: np.ndarray,
        weights: np.ndarray,
        free: np.ndarray,
        stream: Stream,
    ) -> np.ndarray:
        out, margins = (
            as_float32(hidden).copy(),
            subtract_logistic_noise(as_float32(fields, hidden.shape), stream),
        )
        means = as_float32(means, (len(out), len(weights))).copy()
        transposed_values = as_float32(weights.T, (out.shape[1], len(weights)))
        scan(out, margins, means, transposed_values, as_bias_matrix(free, means))
        return out

    def backpropagate_sigmoid(self, gradient: np.ndarray, activity: np.ndarray) -> np.ndarray:
        queue, out = self._prepare(gradient)
        units.backpropagate_sigmoid(
            queue, as_float32(gradient), as_float32(activity, out.shape), out
        )
        return out

    def add_column_sums(self, vector: np.ndarray, keep: float, terms: Sequence[SumTerm]) -> None:
        if not terms:
            vector *= keep
        for layer, factor in terms:
            require_shape(vector, layer.shape[1:])
            reductions.add_column_sums(vector, keep, as_float32(layer), factor)
            keep = 1.0

    def compute_max_change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        out = np.empty(len(before), np.float32)
        reductions.compute_max_change(as_float32(before), as_float32(after, before.shape), out)
        return out

    def anneal_summed_out(
        self,
        total: np.ndarray,
        slope: np.ndarray,
        base: np.ndarray,
        betas: tuple[float, float],
        log_weights: np.ndarray,
        stream: Stream,
    ) -> np.ndarray:
        require_shape(log_weights, total.shape[:1])
        queue, out = self._prepare(total)
        slope, base = as_bias_matrix(slope, out), as_bias_matrix(base, out)
        start = stream.take(out.shape)
        anneal.anneal_summed_out(
            queue, as_float32(total), slope, base, *betas, start, log_weights, out
        )
        return out

    def anneal_sampled(
        self, states: np.ndarray, slope: np.ndarray, step: float, log_weights: np.ndarray
    ) -> None:
        require_shape(log_weights, states.shape[:1])
        anneal.anneal_sampled(as_float32(states), as_bias_matrix(slope, states), step, log_weights)

    def _prepare(self, layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The queue and the output for a kernel that maps ``layer`` to another of its shape."""
        return self._pool.get_queue(layer.size), np.empty(layer.shape, np.float32)
