"""Arrays that start on a cache line, so that no vector straddles two."""

import contextlib
import math
import mmap

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE, HUGE_PAGE = 64, 2 * 2**20


def _allocate_aligned(
    raw: np.ndarray, alignment: int, shape: tuple[int, ...], dtype: DTypeLike
) -> np.ndarray:
    return np.ndarray(shape, dtype, raw.data, offset=-raw.ctypes.data % alignment)


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate a temporary float32 array."""
    raw = np.empty(4 * math.prod(shape) + CACHE_LINE, np.uint8)
    return _allocate_aligned(raw, CACHE_LINE, shape, np.float32)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocate a long-lived array. Random access to its rows is faster on huge pages."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < HUGE_PAGE // 4 or not hasattr(mmap, "MADV_HUGEPAGE"):
        return _allocate_aligned(np.zeros(size + CACHE_LINE, np.uint8), CACHE_LINE, shape, dtype)
    pages = mmap.mmap(-1, (size // HUGE_PAGE + 2) * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return _allocate_aligned(np.frombuffer(pages, np.uint8), HUGE_PAGE, shape, dtype)
