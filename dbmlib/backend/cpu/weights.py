"""A weight matrix in the layout that the kernels read fastest."""

from collections.abc import Sequence

import numpy as np

from ..reference import Backend, OuterTerm, Weights
from .aligned import aligned_zeros
from .arguments import as_float32, require_shape
from .flips import ChainWeights
from .matrices import multiply_packed, pack_panels
from .packing import get_packed_shape, transpose_packed, unpack
from .rounding import NO_COPIES
from .scratch import scratch
from .terms import CASES, SLOTS, lay_out
from .thread_pool import ThreadPool
from .update import update

NO_TRANSPOSE = np.empty((0, 0, 0), np.float32)


class PackedWeights(Weights):
    """The velocity and the transposed copy are made when first needed, then kept up to date."""

    def __init__(
        self,
        backend: Backend,
        pool: ThreadPool,
        values: np.ndarray,
        velocity: np.ndarray | None = None,
    ) -> None:
        self.backend = backend
        self.shape = values.shape
        self._pool = pool
        self._packed = pack_panels(pool, values, aligned_zeros)
        self._velocity = None
        if velocity is not None:
            self._velocity = pack_panels(pool, as_float32(velocity, self.shape), aligned_zeros)
        self._transposed, self._rounded = NO_TRANSPOSE, NO_COPIES

    def up(self, below: np.ndarray, add: np.ndarray | None = None) -> np.ndarray:
        return multiply_packed(self._pool, below, self._packed, self.shape, add)

    def down(self, above: np.ndarray, add: np.ndarray | None = None) -> np.ndarray:
        if self._transposed is NO_TRANSPOSE:
            transposed = aligned_zeros(get_packed_shape(*self.shape[::-1]))
            transpose_packed(self._packed, transposed)
            self._transposed = transposed
        return multiply_packed(self._pool, above, self._transposed, self.shape[::-1], add)

    def get_sampling_view(self) -> Weights:
        return ChainWeights(self, self._pool)

    def ascend(self, terms: Sequence[OuterTerm], momentum: float, shrink: float) -> None:
        for below, above, _ in terms:
            require_shape(below, (len(below), self.shape[0]))
            require_shape(above, (len(below), self.shape[1]))
        if self._velocity is None:
            self._velocity = aligned_zeros(self._packed.shape)
        pieces = [
            (below[case : case + CASES], above[case : case + CASES], factor)
            for below, above, factor in terms
            for case in range(0, len(below), CASES)
        ]
        # What one pass cannot hold gathers in the velocity, and only the last pass moves.
        while len(pieces) > SLOTS:
            self._run_update_pass(pieces[:SLOTS], momentum, shrink, move=False)
            pieces, momentum, shrink = pieces[SLOTS:], 1.0, 0.0
        self._run_update_pass(pieces, momentum, shrink, move=True)

    def _run_update_pass(
        self, terms: list[OuterTerm], momentum: float, shrink: float, move: bool
    ) -> None:
        queue = self._pool.get_queue(self.shape[0] * self.shape[1])
        slots = scratch.get_slots(max(self.shape))
        for slot, (below, above, factor) in enumerate(terms):
            lay_out(queue, as_float32(below), as_float32(above), factor, slots, slot)
        parameters = self._packed, self._velocity, self._transposed, self._rounded
        update(queue, self.shape[0], slots, len(terms), (momentum, shrink, move), *parameters)

    def get_dense_array(self) -> np.ndarray:
        return self.to_host()

    def get_max_abs_parameter(self) -> float:
        return float(np.maximum(self._packed.max(), -self._packed.min()))

    def to_host(self) -> np.ndarray:
        return unpack(self._packed, self.shape)

    def velocity_to_host(self) -> np.ndarray:
        if self._velocity is None:
            return np.zeros(self.shape, np.float32)
        return unpack(self._velocity, self.shape)
