"""Float32 weights whose products read int16 copies."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..reference import OuterTerm, Weights
from .aligned import aligned_zeros
from .atomics import bind
from .jit import PANELS, QUEUE, kernel
from .matrices import prepare_product
from .operand import NonzeroLists
from .packing import TILE, get_packed_shape
from .product import ROWS
from .rounded_product import BLOCKS, DEPTH, MAX_WEIGHT, multiply_rounded
from .rounding import NO_COPIES, ROUNDED_COPIES, RoundedCopies, round_tile
from .task_queue import run_parallel
from .weights import NO_TRANSPOSE, PackedWeights

MIN_SCALE, MAX_SCALE = 2.0**7, 2.0**30  # with a coarser step than 1/128, products use float32


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.lists = NonzeroLists.empty(BLOCKS, ROWS, DEPTH)


_scratch = _Scratch()


@kernel(QUEUE, PANELS, ROUNDED_COPIES)
def _round_tiles(queue: np.ndarray, weights: np.ndarray, copies: RoundedCopies) -> None:
    run_parallel(queue, bind(round_tile, (weights, copies)), weights.size // TILE)


def choose_scale(largest: float) -> float:
    """Return the largest power of two that keeps ``largest`` in range, or 0 if it is too coarse."""
    if not largest * MIN_SCALE <= MAX_WEIGHT:
        return 0.0
    return 2.0 ** math.floor(math.log2(MAX_WEIGHT / max(largest, MAX_WEIGHT / MAX_SCALE)))


class RoundedWeights(PackedWeights):
    """The copies depend only on the current weights, so a resumed run computes the same bits."""

    def up(self, below: np.ndarray, add: np.ndarray | None = None) -> np.ndarray:
        if not self._is_in_range():
            return super().up(below, add)
        return self._multiply(below, self._rounded.upright, self.shape, add)

    def down(self, above: np.ndarray, add: np.ndarray | None = None) -> np.ndarray:
        if not self._is_in_range():
            return super().down(above, add)
        if not len(self._rounded.transposed):
            transposed = aligned_zeros(get_packed_shape(*self.shape[::-1]), np.int16)
            self._round(transposed=transposed)
        return self._multiply(above, self._rounded.transposed, self.shape[::-1], add)

    def get_sampling_view(self) -> Weights:
        return self if self._is_in_range() else super().get_sampling_view()

    def ascend(self, terms: Sequence[OuterTerm], momentum: float, shrink: float) -> None:
        super().ascend(terms, momentum, shrink)
        if self._rounded is not NO_COPIES:
            self._update_scale()

    def _is_in_range(self) -> bool:
        if self._rounded is NO_COPIES:
            maxima = np.empty(self._packed.size // TILE, np.float32)
            self._round(upright=aligned_zeros(self._packed.shape, np.int16), maxima=maxima)
            self._update_scale()
        return bool(self._rounded.scale)

    def _update_scale(self) -> None:
        """An update rounds with the old scale. Round again if the new weights need another."""
        scale = choose_scale(float(self._rounded.maxima.max()))
        if scale != self._rounded.scale:
            self._round(scale=np.float32(scale))
            self._transposed = NO_TRANSPOSE

    def _round(self, **changes: Any) -> None:
        self._rounded = self._rounded._replace(**changes)
        _round_tiles(self._pool.get_queue(self._packed.size), self._packed, self._rounded)

    def _multiply(
        self, layer: np.ndarray, packed: np.ndarray, shape: tuple[int, ...], add: np.ndarray | None
    ) -> np.ndarray:
        layer, add, out, queue = prepare_product(self._pool, layer, shape, add)
        multiply_rounded(queue, layer, packed, 1 / self._rounded.scale, add, _scratch.lists, out)
        return out
