"""Products along a Gibbs chain, where fewer units flip in a sweep than are on."""

from collections.abc import Callable

import numpy as np

from ..reference import Weights
from .arguments import as_float32
from .atomics import bind
from .jit import IN_2D, OUT_2D, QUEUE, kernel, routine
from .memory import load_masked, offset_pointer, store_masked
from .operand import DENSE_THRESHOLD, get_probe_positions
from .target import PANEL
from .task_queue import run_parallel
from .thread_pool import ThreadPool
from .units import count_bands, get_index_range
from .vector import broadcast_float, lane_sum, select_if_equal

FLIP_COST = 1.4  # of a flipped unit, beside one that is on
MAX_INCREMENTAL_PRODUCTS = (
    8  # of products that build on one another, so that rounding cannot accumulate
)


@kernel(IN_2D, IN_2D)
def _has_few_flips(before: np.ndarray, after: np.ndarray) -> bool:
    flipped = on = broadcast_float(0.0, PANEL)
    probed_count = 0
    for position in get_probe_positions(after.size):
        left = after.size - position
        old, new = (
            load_masked(offset_pointer(before, position), PANEL, left),
            load_masked(offset_pointer(after, position), PANEL, left),
        )
        flipped = flipped + select_if_equal(old, new, 0.0, 1.0)
        on = on + select_if_equal(new, 0.0, 0.0, 1.0)
        probed_count += min(PANEL, left)
    return FLIP_COST * lane_sum(flipped) < min(lane_sum(on), DENSE_THRESHOLD * probed_count)


@routine
def _subtract_band(band: int, before: np.ndarray, after: np.ndarray, out: np.ndarray) -> None:
    first, end = get_index_range(band, out)
    for position in range(first, end, PANEL):
        old = load_masked(offset_pointer(before, position), PANEL, end - position)
        new = load_masked(offset_pointer(after, position), PANEL, end - position)
        store_masked(offset_pointer(out, position), new - old, end - position)


@kernel(QUEUE, IN_2D, IN_2D, OUT_2D)
def _compute_flips(
    queue: np.ndarray, before: np.ndarray, after: np.ndarray, out: np.ndarray
) -> None:
    run_parallel(queue, bind(_subtract_band, (before, after, out)), count_bands(out))


class _IncrementalProduct:
    """One direction's product: ``new @ W = old @ W + (new - old) @ W``, when that is less work."""

    def __init__(self, multiply: Callable[..., np.ndarray], pool: ThreadPool) -> None:
        self._multiply, self._pool = multiply, pool
        self._layer = self._total = np.empty(0, np.float32)
        self._run = 0

    def __call__(self, layer: np.ndarray, add: np.ndarray | None) -> np.ndarray:
        if add is not None:
            return self._multiply(layer, add)
        before, layer = self._layer, as_float32(layer)
        if (
            self._run < MAX_INCREMENTAL_PRODUCTS
            and before.shape == layer.shape
            and _has_few_flips(before, layer)
        ):
            flips = np.empty_like(layer)
            _compute_flips(self._pool.get_queue(layer.size), before, layer, flips)
            self._total, self._run = self._multiply(flips, self._total), self._run + 1
        else:
            self._total, self._run = self._multiply(layer), 1
        self._layer = layer
        return self._total


class ChainWeights(Weights):
    def __init__(self, weights: Weights, pool: ThreadPool) -> None:
        self.backend, self.shape = weights.backend, weights.shape
        self._up, self._down = (
            _IncrementalProduct(weights.up, pool),
            _IncrementalProduct(weights.down, pool),
        )
        self._whole = weights

    def get_dense_array(self) -> np.ndarray:
        return self._whole.get_dense_array()

    def up(self, below: np.ndarray, add: np.ndarray | None = None) -> np.ndarray:
        return self._up(below, add)

    def down(self, above: np.ndarray, add: np.ndarray | None = None) -> np.ndarray:
        return self._down(above, add)
