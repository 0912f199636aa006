"""Products, from the Python side: bring both operands to the kernel's layout, and call it."""

from collections.abc import Callable

import numpy as np

from .arguments import as_float32, require_shape
from .packing import get_packed_shape, pack, transpose
from .product import multiply
from .scratch import scratch
from .target import PANEL
from .thread_pool import ThreadPool


def as_row_major(pool: ThreadPool, matrix: np.ndarray) -> np.ndarray:
    """As ``as_float32``, but quick for a ``.T`` view."""
    if matrix.flags.c_contiguous or not matrix.flags.f_contiguous:
        return as_float32(matrix)
    out = np.empty(matrix.shape, np.float32)
    transpose(pool.get_queue(matrix.size), as_float32(matrix.T), out)
    return out


def pack_panels(
    pool: ThreadPool, matrix: np.ndarray, allocate: Callable[..., np.ndarray]
) -> np.ndarray:
    packed = allocate(get_packed_shape(*matrix.shape))
    pack(pool.get_queue(matrix.size), as_row_major(pool, matrix), packed)
    return packed


def multiply_packed(
    pool: ThreadPool,
    layer: np.ndarray,
    packed: np.ndarray,
    shape: tuple[int, ...],
    add: np.ndarray | None,
) -> np.ndarray:
    """``layer @ W + add``, where ``packed`` holds a W of the given ``shape``."""
    layer, add, out, queue = prepare_product(pool, layer, shape, add)
    multiply(queue, layer, packed, add, scratch.lists, out)
    return out


def prepare_product(
    pool: ThreadPool, layer: np.ndarray, shape: tuple[int, ...], add: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return ``layer`` and ``add`` as a kernel reads them, the output and the task queue."""
    cases, (units, width) = len(layer), shape
    require_shape(layer, (cases, units))
    if add is None:
        add = np.zeros((1, width), np.float32)
    else:
        add = (
            as_float32(add, (cases, width))
            if np.ndim(add) == 2
            else as_float32(add, (width,))[None]
        )
    out = np.empty((cases, width), np.float32)
    queue = pool.get_queue(cases * units * width // PANEL)
    return as_row_major(pool, layer), add, out, queue
